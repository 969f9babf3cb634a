//! Names the characters that web pages and word processors put in place of plain ones.

/// Why a line that does not parse is wrong, if such a character is the cause.
pub(super) fn explain(line: &str) -> Option<String> {
    let (place, stray) = first_stray(line)?;
    let column = line[..place].chars().count() + 1;
    let (name, fix) = describe(stray);
    Some(format!("column {column} has {name} (U+{:04X}). {fix}", u32::from(stray)))
}

/// Strings and comments may hold any character, but a curly quote does not close a string.
fn first_stray(line: &str) -> Option<(usize, char)> {
    let (mut open_quote, mut curly_inside) = (None, None);
    let mut characters = line.char_indices();
    while let Some((place, character)) = characters.next() {
        match (open_quote, character) {
            (Some('"'), '\\') => _ = characters.next(),
            (Some(quote), _) if quote == character => (open_quote, curly_inside) = (None, None),
            (Some(_), _) if is_quote(character) => curly_inside = Some((place, character)),
            (Some(_), _) => {}
            (None, '"' | '\'') => open_quote = Some(character),
            (None, '#') => break,
            (None, _) if character.is_ascii() || character.is_alphanumeric() => {}
            (None, _) => return Some((place, character)),
        }
    }
    curly_inside
}

fn is_quote(character: char) -> bool {
    matches!(character, '\u{2018}'..='\u{201f}' | '«' | '»' | '´' | '′' | '″' | '＂' | '＇')
}

fn describe(character: char) -> (&'static str, &'static str) {
    const SPACE: &str = "Replace it with a plain space";
    const HYPHEN: &str = "Replace it with a plain -";
    const DELETE: &str = "It is invisible: delete it, or type the line again";
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", SPACE),
        '\u{85}' | '\u{2028}' | '\u{2029}' => {
            ("a line separator", "Replace it with a plain line break")
        }
        _ if character.is_whitespace() => ("a typographic space", SPACE),
        '\u{200b}' | '\u{2060}' => ("a zero-width space", DELETE),
        '\u{200c}' | '\u{200d}' => ("a zero-width joiner or non-joiner", DELETE),
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            ("a mark of text direction", DELETE)
        }
        '\u{feff}' => ("a byte-order mark", DELETE),
        '\u{ad}' => ("a soft hyphen", DELETE),
        _ if is_quote(character) => ("a curly quote", "Put plain \" on both sides of the text"),
        '\u{2013}' => ("an en dash", HYPHEN),
        '\u{2014}' => ("an em dash", HYPHEN),
        '\u{2212}' => ("a typographic minus", HYPHEN),
        '\u{2010}'..='\u{2015}' => ("a typographic hyphen", HYPHEN),
        '\u{ff01}'..='\u{ff5e}' => ("a full-width sign", "Replace it with the plain one"),
        _ => ("a sign that TOML allows only in quotes", "Delete it, or quote the text"),
    }
}
