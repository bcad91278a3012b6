//! How JavaScript runners print: errors with code frames and stacks, durations, and glyphs that Windows garbles.

use std::borrow::Cow;

use crate::text;

crate::patterns! {
    /// `    > 12 | expect(sum).toBe(3);`
    CODE_FRAME = r"^\s*>?\s*[0-9]+ ?\|( |$)";
    /// `    at Object.toBe (cart.test.js:12:48)`, ` ❯ cart.test.js:12:48`
    STACK_FRAME = r"^\s*(at|❯) .*(:[0-9]+:[0-9]+|<anonymous>|\(native|\(index [0-9]+)\)?( \{)?$";
}

/// An error as a runner printed it, up to its echoed source or its stack.
///
/// ```
/// let printed = "    TypeError: no\n\n    > 3 | throw e;\n      at run (a.js:3:1)";
/// assert_eq!(flakehost_plugin::shared::js::message(printed.lines()), "TypeError: no");
/// ```
pub fn message<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines = lines.into_iter().take(200).map(text::strip_escapes);
    let kept: Vec<Cow<str>> = lines.take_while(|line| !is_frame(line.trim())).collect();
    text::dedent(kept.iter().map(AsRef::as_ref))
}

fn is_frame(line: &str) -> bool {
    match line.chars().next() {
        Some('a' | '❯') => STACK_FRAME.is_match(line),
        Some('>' | '0'..='9') => CODE_FRAME.is_match(line),
        _ => false,
    }
}

/// A title without the duration after it, which may stand in brackets.
///
/// ```
/// use flakehost_plugin::shared::js::without_time;
/// assert_eq!(without_time("adds (12 ms)"), "adds");
/// assert_eq!(without_time("adds [0.52ms]"), "adds");
/// assert_eq!(without_time("adds (1 + 1)"), "adds (1 + 1)");
/// ```
pub fn without_time(title: &str) -> &str {
    let split = |open, close| title.strip_suffix(close)?.rsplit_once(open);
    let Some((before, time)) = split(" (", ')').or_else(|| split(" [", ']')) else { return title };
    let unit = time.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if unit.len() < time.len() && matches!(unit.trim_start(), "ms" | "s" | "m" | "h" | "µs") { before } else { title }
}

/// For code pages 437, 850 and 1252: how the runners' glyphs begin when read in it, and its upper half.
const CODE_PAGES: [([&str; 4], &str); 3] = [
    (
        ["ΓÇ", "Γù", "Γ£", "ΓÄ"],
        "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
    ),
    (
        ["ÔÇ", "Ôù", "Ô£", "ÔÄ"],
        "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
    ),
    (
        ["â€", "â—", "âœ", "âŽ"],
        "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ\u{a0}¡¢£¤¥¦§¨©ª«¬\u{ad}®¯°±²³´µ¶·¸¹º»¼½¾¿ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖ×ØÙÚÛÜÝÞßàáâãäåæçèéêëìíîïðñòóôõö÷øùúûüýþÿ",
    ),
];

/// Undoes the damage of a Windows console that read UTF-8 in one of its own code pages.
///
/// ```
/// assert_eq!(flakehost_plugin::shared::js::repair("ΓùÅ cart ΓÇ║ adds é"), "● cart › adds é");
/// ```
pub fn repair(text: &str) -> Cow<'_, str> {
    // Each sign starts with one of these bytes.
    if memchr::memchr2(0xc3, 0xce, text.as_bytes()).is_none() {
        return text.into();
    }
    let holds = |sign: &str| memchr::memmem::find(text.as_bytes(), sign.as_bytes()).is_some();
    let garbled = |signs: &[&str; 4]| holds(text::cut(signs[0], 2)) && signs.iter().any(|sign| holds(sign));
    let Some((_, page)) = CODE_PAGES.iter().find(|(signs, _)| garbled(signs)) else { return text.into() };
    let byte = |c: char| (0x80..=0xff).zip(page.chars()).find_map(|(byte, known)| (known == c).then_some(byte));
    let mut repaired = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| c.is_ascii()) {
        let glyphs = piece.trim_end_matches(|c: char| c.is_ascii());
        let bytes: Option<Vec<u8>> = glyphs.chars().map(byte).collect();
        repaired.push_str(bytes.as_deref().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or(glyphs));
        repaired.push_str(&piece[glyphs.len()..]);
    }
    repaired.into()
}
