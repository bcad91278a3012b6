#[test]
fn last() {
    shop::act("last");
}
