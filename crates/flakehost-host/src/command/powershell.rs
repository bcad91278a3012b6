//! Writing for PowerShell. Before 7.3 it drops a double quote that is inside a program's argument.

use super::chain::{Chain, Joint, Link, Program};

/// PowerShell takes typographic quotes for plain ones.
const QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// One argument, quoted only when it must be.
fn quote(word: &str) -> String {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || br"-_./\:=+".contains(&byte));
    // `-Da.b` would be cut in two, and a script such as `npm.ps1` would never see `--`.
    let is_parameter = word == "--" || (word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']));
    if is_plain && !word.is_empty() && !is_parameter { word.into() } else { string(word) }
}

fn string(text: &str) -> String {
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, if QUOTES.contains(&c) { 2 } else { 1 }));
    format!("'{}'", doubled.collect::<String>())
}

/// `&&` came only with version 7, and does not see the exit code inside a block.
pub(super) fn write(chain: &Chain) -> Option<String> {
    let (mut statements, mut has_run) = (Vec::new(), false);
    for (joint, link) in chain {
        let statement = write_link(link)?;
        has_run &= *joint != Joint::Then;
        statements.push(match joint {
            Joint::And if has_run => format!("if (!$LASTEXITCODE) {{ {statement} }}"),
            Joint::Or if has_run && !link.is_setup() => format!("if ($LASTEXITCODE) {{ {statement} }}"),
            // Changing the folder or a variable leaves no exit code.
            Joint::Or => return None,
            _ => statement,
        });
        has_run |= !link.is_setup();
    }
    Some(statements.join("; "))
}

fn write_link(link: &Link) -> Option<String> {
    Some(match link {
        Link::Pipeline(programs) => programs.iter().map(write_program).collect::<Option<Vec<_>>>()?.join(" | "),
        Link::Enter(folder) => format!("Set-Location -LiteralPath {} -ErrorAction Stop", quote(folder)),
        Link::Set(name, value) => format!("$env:{name} = {}", string(value)),
        Link::Group(chain) => apart(chain)?,
        Link::Repeat(times, body) => {
            // A program that cannot start sets no exit code.
            let body = format!("$global:LASTEXITCODE = 1; {}; if ($LASTEXITCODE) {{ break }}", write(body)?);
            times.map_or("while ($true)".into(), |times| format!("foreach ($i in 1..{times})"))
                + &format!(" {{ {body} }}")
        }
    })
}

/// The chain, and then whatever puts its folder and variables back.
fn apart(chain: &Chain) -> Option<String> {
    let (mut kept, mut restored) = (Vec::new(), Vec::new());
    for (_, link) in chain {
        let was = format!("$was[{}]", kept.len());
        match link {
            Link::Enter(_) => (kept.push("$PWD".into()), restored.push(format!("Set-Location -LiteralPath {was}"))),
            Link::Set(name, _) => (kept.push(format!("$env:{name}")), restored.push(format!("$env:{name} = {was}"))),
            _ => continue,
        };
    }
    let (inside, kept, restored) = (write(chain)?, kept.join(", "), restored.join("; "));
    Some(if kept.is_empty() {
        inside
    } else {
        format!("& {{ $was = @({kept}); try {{ {inside} }} finally {{ {restored} }} }}")
    })
}

fn write_program(Program { words, redirections }: &Program) -> Option<String> {
    let mut parts: Vec<String> = words.iter().map(|word| quote(word)).collect();
    if !parts[0].starts_with(|c: char| c.is_ascii_alphabetic()) {
        parts.insert(0, "&".into());
    }
    for (operator, file) in redirections {
        parts.push(match (*operator, file.as_deref()) {
            ("<" | ">&2" | "1>&2", _) => return None,
            (_, None) => (*operator).into(),
            (_, Some("/dev/null")) => format!("{operator} $null"),
            (_, Some(file)) => format!("{operator} {}", quote(file)),
        });
    }
    Some(parts.join(" "))
}
