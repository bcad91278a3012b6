//! Selection of whole files and packages, by what each ecosystem's own tools say that they import.

use super::Recorded;
use crate::support::Project;

fn javascript(command: &str, import: fn(&str, &str) -> String, export: &str) -> Recorded {
    let test = |name: &str, value: u32| {
        import(name, &format!("./{name}.js")) + &format!("test('{name}', () => expect({name}).toBe({value}));\n")
    };
    let files = [
        ("package.json", "{}\n".into()),
        ("rate.js", format!("{export} 20;\n")),
        ("tax.js", import("rate", "./rate.js") + &format!("{export} rate * 2;\n")),
        ("cart.js", format!("{export} 3;\n")),
        ("rate.test.js", test("rate", 20)),
        ("tax.test.js", test("tax", 40)),
        ("cart.test.js", test("cart", 3)),
        ("unused.js", String::new()),
    ];
    let project = Project::new();
    project.link_node_modules();
    let shop = Recorded::new(project, command, &files.each_ref().map(|(file, text)| (*file, text.as_str())));
    shop.breaks("sed -i s/20/21/ rate.js", "rate tax");
    shop.breaks("sed -i s/3/4/ cart.js", "cart");
    shop.breaks("echo \"test('new', () => expect(1).toBe(2));\" > new.test.js", "new");
    shop.selects_everything("echo '// more' > unused.js", "unaccounted-file");
    shop.selects_everything("echo '{\"private\": true}' > package.json", "config-changed");
    shop.after("rm rate.js", "run", 1);
    shop
}

#[test]
fn jest() {
    let shop = javascript("jest", |name, file| format!("const {name} = require('{file}');\n"), "module.exports =");
    // This reporter's ids have no file.
    let full = "rm -r .flake/results; sed -i s/3/4/ cart.js; ! JEST_JUNIT_OUTPUT_DIR=.. jest --reporters=jest-junit";
    let check = shop.after(full, "check --full ../junit.xml --fail-on-miss", 0);
    assert_eq!(check["new_failures"], serde_json::json!(["cart.test.js > cart"]));
}

#[test]
fn vitest() {
    javascript("vitest run --globals", |name, file| format!("import {name} from '{file}';\n"), "export default");
}

fn cargo(command: &str) {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n[lib]\ndoctest = false\n");
    let (rate, cart) = (manifest("rate"), manifest("cart"));
    let tax = manifest("tax") + "[dependencies]\nrate.path = '../rate'\n";
    let files = [
        ("Cargo.toml", "[workspace]\nmembers = ['rate', 'tax', 'cart']\nresolver = '2'\n"),
        ("rate/Cargo.toml", &rate),
        ("tax/Cargo.toml", &tax),
        ("cart/Cargo.toml", &cart),
        ("rate/src/lib.rs", "pub const RATE: u32 = 20;\n#[test]\nfn rate() {}\n"),
        ("tax/src/lib.rs", "#[test]\nfn tax() { assert_eq!(rate::RATE, 20); }\n"),
        ("cart/src/lib.rs", "#[test]\nfn cart() { assert_eq!(include_str!(\"../../rate/unit.txt\"), \"EUR\"); }\n"),
        ("rate/unit.txt", "EUR"),
    ];
    let project = Project::new();
    files.iter().for_each(|(file, text)| _ = project.write(file, text));
    project.sh("cargo generate-lockfile --offline").expect(0);
    let shop = Recorded::new(project, command, &[]);
    shop.breaks("sed -i s/20/21/ rate/src/lib.rs", "rate tax");
    shop.breaks("sed -i s/20/21/ tax/src/lib.rs", "tax");
    shop.selects_everything("echo USD > rate/unit.txt", "unaccounted-file");
    shop.selects_everything("echo '# more' >> cart/Cargo.toml", "config-changed");
    shop.after("echo nonsense >> cart/src/lib.rs", "run", 1);
}

#[test]
fn cargo_test() {
    cargo("cargo test --workspace");
}

#[test]
fn nextest() {
    cargo("cargo nextest run --workspace");
}

#[test]
fn go() {
    let test = |package: &str, import: &str, holds: &str| {
        format!(
            "package {package}\nimport \"testing\"\n{import}\nfunc Test_{package}(t *testing.T) {{ if !({holds}) {{ t.Fail() }} }}\n"
        )
    };
    let files = [
        ("go.mod", "module shop\ngo 1.19\n"),
        ("rate/rate.go", "package rate\nconst Rate = 20\n"),
        ("rate/rate_test.go", &test("rate", "", "Rate > 0")),
        ("tax/tax_test.go", &test("tax", "import \"shop/rate\"", "rate.Rate == 20")),
        ("cart/cart_test.go", &test("cart", "", "true")),
        ("cart/testdata/a.txt", "a"),
    ];
    let shop = Recorded::new(Project::new(), "go test ./...", &files);
    shop.breaks("sed -i s/20/21/ rate/rate.go", "Test_rate Test_tax");
    shop.breaks("sed -i 's/> 0/< 0/' rate/rate_test.go", "Test_rate");
    shop.selects_everything("echo b > cart/testdata/a.txt", "unaccounted-file");
    shop.selects_everything("echo '// more' >> go.mod", "config-changed");
    shop.after("echo nonsense >> rate/rate.go", "run", 1);
}
