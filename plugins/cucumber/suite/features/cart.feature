Feature: Cart

  Scenario: adds
    Given a price of 2

  Scenario: adds tax
    Given a price of 19
    And a price of 2

  @slow
  Scenario: -syncs (it's [1] + a/b), #2 é
    Given a shaky network

  Scenario Outline: prices
    Given a price of <price>

    Examples:
      | price |
      | 2     |
      | 3     |
