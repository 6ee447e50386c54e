//! Matches a type name that a user typed with the names that compilers write.

/// Converts bytes from a file to text that is safe to print: invalid UTF-8 and control characters are replaced.
pub fn printable(bytes: &[u8]) -> String {
    match std::str::from_utf8(bytes) {
        Ok(plain) if bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) => plain.into(),
        _ => String::from_utf8_lossy(bytes).replace(
            |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
            "\u{fffd}",
        ),
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.chars().all(is_word) && name.starts_with(|first: char| !first.is_numeric())
}

pub fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Normalises a name, so that GCC's `A<long unsigned int, 4>` equals Clang's `A<unsigned long, 4UL>`.
pub fn canonical(name: &str) -> String {
    let (mut text, mut words) = (String::new(), Vec::new());
    for piece in name.split_inclusive(|letter| !is_word(letter)).chain([""]) {
        let word = piece.trim_end_matches(|letter| !is_word(letter));
        let is_number = word.starts_with(|first: char| first.is_ascii_digit());
        words.extend(
            (!word.is_empty()).then(|| if is_number { word.trim_end_matches(['U', 'L']) } else { word }),
        );
        if piece.is_empty() || !matches!(&piece[word.len()..], " " | "") {
            if words.iter().any(|word| matches!(*word, "long" | "short")) {
                words.retain(|word| *word != "int");
            }
            words.sort_unstable();
            text += &words.join(" ");
            text += &piece[word.len()..];
            words.clear();
        }
    }
    text
}

/// A name without its scopes.
pub fn unqualified(name: &str) -> &str {
    let mut depth = 0;
    for (position, letter) in name.char_indices().rev() {
        match letter {
            '>' | ')' | ']' => depth += 1,
            '<' | '(' | '[' => depth -= 1,
            ':' if depth == 0 => return &name[position + 1..],
            _ => {}
        }
    }
    name
}

/// A name in lower case, without underscores, spaces or template arguments. `GridCell` and `GRID_CELL` have the same
/// stem.
pub fn stem(name: &[u8]) -> impl Iterator<Item = u8> {
    let before_arguments = name.iter().take_while(|&&byte| byte != b'<');
    before_arguments.filter(|byte| !matches!(byte, b'_' | b' ')).map(u8::to_ascii_lowercase)
}

/// A key that is equal for the names of one type in different languages, such as `GridCell` and `grid_cell_t`.
pub fn twin_key(name: &str) -> String {
    let name = unqualified(name);
    canonical(name.strip_suffix("_t").unwrap_or(name)).replace('_', "").to_lowercase()
}

/// Whether the type is local to its compilation unit, so that the same name in another unit is another type.
pub fn is_local(name: &str) -> bool {
    ["()::", "(anonymous", "(lambda", "<lambda", "(unnamed", "<unnamed", "{"]
        .iter()
        .any(|mark| name.contains(mark))
}

/// The text "did you mean …?" with the nearest names, if any is near.
pub fn suggestions<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let wanted = unqualified(wanted).to_lowercase();
    let distance = |name: &str| {
        let name = unqualified(name).to_lowercase();
        let base = name.split('<').next().unwrap_or_default();
        if base.len().abs_diff(wanted.len()) <= 3 {
            let edits = strsim::osa_distance(&wanted, base);
            if edits <= wanted.len().div_ceil(3).min(3) {
                return Some(edits);
            }
        }
        (wanted.len() >= 3 && base.contains(&wanted) || wanted.starts_with(&format!("{base}<"))).then_some(4)
    };
    let mut near: Vec<_> = names.filter_map(|name| Some((distance(name)?, name.len(), name))).collect();
    near.sort_unstable();
    near.dedup();
    let near: Vec<_> = near.iter().take(5).map(|(.., name)| format!("`{name}`")).collect();
    (!near.is_empty()).then(|| format!("did you mean {}?", near.join(", ")))
}
