//! Cuts preprocessed source into words and signs.

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    /// What its line marker says after the line: the file in quotes, and flags.
    pub file: &'a str,
    pub line: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_')
    }

    pub fn file_name(&self) -> &str {
        self.file.rsplit_once('"').map_or(self.file, |(name, _)| name.trim_start_matches('"'))
    }
}

/// The tokens outside the file `left_out`, with the places that line markers give them.
pub(super) fn tokens<'a>(text: &'a str, left_out: &str) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let (mut start, mut file, mut line, mut is_left_out) = (0, "", 1, false);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let is_directive = first == '#' && (start == 0 || text[..start].ends_with('\n'));
        let is_whole_line = is_directive || is_left_out;
        let length = if is_whole_line { rest.find('\n').map_or(rest.len(), |end| end + 1) } else { token_length(rest) };
        let token = &rest[..length];
        if let Some(marker) = is_directive.then(|| line_marker(token)).flatten() {
            (line, file) = marker;
            is_left_out = file.contains(left_out);
        } else {
            if !is_whole_line && !first.is_whitespace() {
                tokens.push(Token { text: token, start, file, line });
            }
            line += token.matches('\n').count();
        }
        start += length;
    }
    tokens
}

/// Reads `# 12 "file" flags`.
fn line_marker(directive: &str) -> Option<(usize, &str)> {
    let (line, file) = directive.strip_prefix("# ")?.trim_end().split_once(' ')?;
    Some((line.parse().ok()?, file))
}

fn token_length(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    if matches!(first, '"' | '\'') {
        let mut escaped = false;
        let closes = |letter| {
            let closes = letter == '\n' || (letter == first && !escaped);
            escaped = letter == '\\' && !escaped;
            closes
        };
        return text[1..].find(closes).map_or(text.len(), |end| end + 2);
    }
    // A quote inside a number separates digits.
    let in_word =
        |letter: char| letter.is_alphanumeric() || letter == '_' || (letter == '\'' && first.is_ascii_digit());
    let word = text.find(|letter| !in_word(letter)).unwrap_or(text.len());
    if matches!(&text[..word], "R" | "LR" | "uR" | "UR" | "u8R")
        && let Some((delimiter, _)) = text[word..].strip_prefix('"').and_then(|raw| raw.split_once('('))
    {
        let end = format!("){delimiter}\"");
        return text.find(&end).map_or(text.len(), |at| at + end.len());
    }
    word.max(first.len_utf8())
}
