//! Selection by execution: each way in which a test can depend on code that it does not run itself.

use super::{Recorded, names};
use crate::support::{Project, tools};

const SHOP: [(&str, &str); 14] = [
    ("shop/__init__.py", ""),
    ("shop/cart.py", "def add(a, b):\n    return a + b\n\ndef remove(a, b):\n    return a - b\n"),
    ("shop/rates.py", "def standard():\n    return 20\n\nRATE = standard()\nUNIT = 'EUR'\n"),
    ("shop/tax.py", "from shop.rates import RATE\n\nDOUBLE = RATE * 2\n"),
    (
        "shop/stock.py",
        "import functools\nfrom shop import depot\n\n@functools.cache\ndef level():\n    return depot.count()\n",
    ),
    ("shop/depot.py", "def count():\n    return 5\n\ndef connect():\n    return 'up'\n"),
    ("prices.txt", "7\n"),
    ("NOTES.txt", "notes\n"),
    (
        "conftest.py",
        "import pytest\n\n@pytest.fixture(scope='session')\ndef link():\n    from shop import depot\n    return depot.connect()\n",
    ),
    (
        "test_cart.py",
        "from shop import cart\n\ndef test_add():\n    assert cart.add(1, 2) == 3\n\n\
         def test_remove():\n    assert cart.remove(3, 2) == 1\n",
    ),
    ("test_tax.py", "from shop.tax import DOUBLE\n\ndef test_tax():\n    assert DOUBLE == 40\n"),
    (
        "test_stock.py",
        "from shop.stock import level\n\ndef test_level():\n    assert level()\n\n\
         def test_level_again():\n    assert level() == 5\n",
    ),
    ("test_link.py", "def test_link(link):\n    assert link\n\ndef test_link_again(link):\n    assert link == 'up'\n"),
    ("test_prices.py", "def test_prices():\n    assert int(open('prices.txt').read()) == 7\n"),
];

/// Python would take its compiled copy for current after an edit of the same size in the same second.
fn python() -> Project {
    Project::new().env("PYTHONDONTWRITEBYTECODE", "1")
}

fn shop(command: &str) -> Recorded {
    Recorded::new(python().bare_pytest(), command, &SHOP)
}

fn follows_each_dependency(shop: &Recorded) {
    shop.breaks("sed -i 's/a + b/a * b/' shop/cart.py", "add");
    shop.breaks("sed -i 's/20/21/' shop/rates.py", "tax");
    shop.breaks("sed -i 's/= standard()/= 1/' shop/rates.py", "tax");
    shop.breaks("sed -i 's/5/6/' shop/depot.py", "level level_again");
    shop.breaks("sed -i 's/up/down/' shop/depot.py", "link link_again");
    shop.breaks("echo 8 > prices.txt", "prices");
}

#[test]
fn functions_constants_caches_fixtures_and_data_files() {
    follows_each_dependency(&shop("pytest -q"));
}

#[test]
fn the_same_on_python_3_12() {
    follows_each_dependency(&shop(&format!("{}/conda/bin/pytest -q", tools().display())));
}

#[test]
fn under_xdist_and_coverage() {
    let shop = shop("pytest -q -p xdist -p pytest_cov -n 2 --cov shop --cov-fail-under 90");
    shop.breaks("sed -i 's/5/6/' shop/depot.py", "level level_again");
    assert_eq!(names(&shop.after("sed -i 's/a + b/b + a/' shop/cart.py", "run", 0)), ["add"]);
}

#[test]
fn a_child_process_may_run_anything() {
    let child = "import subprocess, sys\n\ndef test_child():\n    \
                 subprocess.run([sys.executable, '-c', 'from shop.cart import *; assert remove(1, 1) == 0'], check=True)\n";
    let project = python();
    let shop = Recorded::new(project, "pytest -q", &[&SHOP[..], &[("test_child.py", child)]].concat());
    shop.breaks("sed -i 's/a - b/a + b/' shop/cart.py", "child remove");
}

#[test]
fn a_module_that_registers_itself_reaches_the_users_of_the_registry() {
    let files = [
        ("ways.py", "ALL = []\n\ndef way(name):\n    ALL.append(name)\n    return lambda f: f\n"),
        ("card.py", "from ways import way\n\n@way('card')\ndef pay():\n    pass\n"),
        ("test_card.py", "import card\n\ndef test_card():\n    pass\n"),
        ("test_ways.py", "import ways\n\ndef test_ways():\n    assert 'cash' not in ways.ALL\n"),
        ("test_other.py", "def test_other():\n    pass\n"),
    ];
    Recorded::new(python(), "pytest -q", &files).breaks("sed -i s/card/cash/ card.py", "card ways");
}

#[test]
fn a_failure_that_was_selected_and_run_is_no_miss() {
    let shop = shop("pytest -q");
    shop.0.sh("echo 8 > prices.txt; flakehost affected run --results ../results").expect(1);
    shop.0.sh("pytest -q --junitxml ../full.xml").expect(1);
    let check = shop.after("true", "check --full ../full.xml --results ../results --fail-on-miss", 0);
    assert_eq!(check["new_failures"], serde_json::json!(["test_prices.py::test_prices"]));
}

#[test]
fn a_new_test_runs_and_a_comment_reaches_none() {
    let shop = shop("pytest -q");
    shop.breaks("printf 'def test_new():\\n    assert 0\\n' > test_new.py", "new");
    let ran = shop.after("echo '# more' >> shop/cart.py", "run", 0);
    assert_eq!((&ran["executed"], &ran["total"]), (&0.into(), &8.into()), "{ran:#}");
}

#[test]
fn each_doubt_selects_everything() {
    let shop = shop("pytest -q");
    shop.selects_everything("echo more >> NOTES.txt", "unaccounted-file");
    shop.selects_everything("echo 'x = 1' > unused.py", "unaccounted-file");
    shop.selects_everything("echo '[pytest]' > pytest.ini", "config-changed");
    shop.selects_everything("echo six > requirements-dev.txt", "config-changed");
    shop.selects_everything("echo 'collect_ignore = []' >> conftest.py", "config-changed");
    let elsewhere = shop.0.outside("site-packages");
    std::fs::create_dir_all(elsewhere.join("extra-1.0.dist-info")).unwrap();
    let plan = format!("PYTHONPATH={} flakehost affected plan", elsewhere.display());
    shop.0.sh(&plan).expect(0).says("Every test is selected").says("extra-1.0");
}

#[test]
fn a_suite_that_cannot_be_collected_is_neither_recorded_nor_planned() {
    let shop = shop("pytest -q");
    let recordings = shop.0.sh("cat .flake/recordings/*").expect(0).stdout;
    shop.0.write("test_cart.py", "import nothing_of_this_name\n");
    shop.0.sh("flakehost affected record").expect(1).says("Nothing was recorded");
    assert_eq!(shop.0.sh("cat .flake/recordings/*").stdout, recordings);
    shop.0.sh("flakehost affected run").expect(2).says("--allow-incomplete-discovery");
    shop.0.sh("flakehost affected run --allow-incomplete-discovery").expect(1).says("test_cart.py");
}

#[test]
fn reruns_catch_a_new_flake_in_its_own_change() {
    let shop = shop("pytest -q");
    let flake = "import os\n\ndef test_flake():\n    with open(os.environ['STATE'] + '/n', 'a') as n:\n        assert n.tell() != 1, n.write('x')\n        n.write('x')\n";
    shop.0.write("test_flake.py", flake);
    let ran = shop.after("true", "run -n 3", 3);
    assert_eq!((names(&ran), &ran["flaky"]), (vec!["flake"], &serde_json::json!(["test_flake.py::test_flake"])));

    let polluted = "seen = []\n\ndef test_first():\n    assert not seen\n\ndef test_second():\n    seen.append(1)\n";
    shop.0.write("test_order.py", polluted);
    let ran = shop.after("true", "run --shake -n 2", 3);
    assert_eq!(ran["flaky"], serde_json::json!(["test_order.py::test_first"]));
}

#[test]
fn code_that_is_tested_as_an_installed_copy_is_followed_to_its_source() {
    let project = python().env("PYTHONPATH", "../site-packages");
    let test = "import till\n\ndef test_till():\n    assert till.total() == 1\n\ndef test_other():\n    pass\n";
    project.write("src/till.py", "def total():\n    return 1\n").write("test_till.py", test);
    project.write(".flake.toml", "[run]\ncommand = 'pytest -q'\n[affected]\nsources = ['src']\n").commit();
    project.sh("cp -r src ../site-packages && flakehost affected record").expect(0);
    Recorded(project).breaks("sed -i s/1/2/ src/till.py && cp src/till.py ../site-packages", "till");
}

#[test]
fn a_test_whose_id_holds_a_secret_is_selected_and_recorded_without_it() {
    let test = "import os, pytest, db\n\n@pytest.mark.parametrize('url', [os.environ['DB']])\n\
                def test_connect(url):\n    assert db.is_up()\n";
    let files = [("db.py", "def is_up():\n    return True\n"), ("test_db.py", test)];
    let shop = Recorded::new(python().bare_pytest().env("DB", "pg://app:Sw0rdf1sh@db"), "pytest -q", &files);
    assert_eq!(shop.after("sed -i s/True/False/ db.py", "run", 1).to_string().matches("Sw0rdf1sh").count(), 0);
    shop.0.sh("grep -r Sw0rdf1sh .flake").expect(1);
}
