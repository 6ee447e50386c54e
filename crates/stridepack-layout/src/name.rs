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
    folded(&canonical(name.strip_suffix("_t").unwrap_or(name)))
}

/// A name without its case and underscores, so that `posX` equals `pos_x`, and `type` equals `type_`.
pub fn folded(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// Whether the type is local to its compilation unit, so that the same name in another unit is another type.
pub fn is_local(name: &str) -> bool {
    is_in_function(name) || ["(anonymous", "(unnamed", "<unnamed", "{"].iter().any(|mark| name.contains(mark))
}

/// Whether the type, or one of its template's arguments, is declared inside a function.
pub fn is_in_function(name: &str) -> bool {
    ["()::", "(lambda", "<lambda"].iter().any(|mark| name.contains(mark))
}

/// Whether a name has a `*` that is not in a template's arguments.
pub fn is_pattern(name: &str) -> bool {
    name.split('<').next().unwrap_or_default().contains('*')
}

/// Whether a type's name, with or without its scopes, matches a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return [name, unqualified(name)].contains(&pattern);
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    [name, unqualified(name)].iter().any(|name| {
        let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between
            .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
            .is_some()
    })
}

/// The words of a name, in lower case and without digits: `dwReserved_2` has `dw` and `reserved`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.extend(if letter.is_alphabetic() { letter } else { ' ' }.to_lowercase());
        last = letter;
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether a member's name marks it as reserved or as padding, as `__reserved2` does and `reserved_count` does not.
pub fn is_reserved(name: &str) -> bool {
    const MARKS: [&str; 8] = ["reserved", "rsvd", "resv", "pad", "padding", "unused", "spare", "filler"];
    const BEFORE_DATA: [&str; 7] = ["is", "has", "n", "nr", "num", "total", "bytes"];
    const AFTER_MARK: [&str; 8] = ["for", "future", "use", "space", "bits", "bytes", "ptr", "int"];
    let words = words(name);
    words.iter().position(|word| MARKS.contains(&&**word)).is_some_and(|mark| {
        words[..mark].iter().all(|word| !BEFORE_DATA.contains(&&**word))
            && words[mark + 1..].iter().all(|word| AFTER_MARK.contains(&&**word))
    })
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
