Feature: Steps

  Scenario: is undefined
    Given a step that nobody wrote

  Scenario: is pending
    Given unfinished work

  Scenario: is skipped
    Given no carrier
