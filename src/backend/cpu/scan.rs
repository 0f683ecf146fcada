//! Reads preprocessed source, to find its kernels and to refuse what needs threads that run together.
//!
//! After preprocessing, kernels from macros and headers look like any other, and comments are gone.

use std::fmt::Write;

use super::{
    compiler::{PRELUDE_FILE, SOURCE_FILE},
    kernel::ENTRY_PREFIX,
};
use crate::error::{Error, Result};

pub(super) struct Scanned {
    /// Plain C++, with an entry after each kernel.
    pub text: String,
    pub kernels: Vec<String>,
    /// Kernels that lack `extern "C"`.
    pub mangled: Vec<String>,
}

struct Token<'a> {
    text: &'a str,
    start: usize,
    file: &'a str,
    line: usize,
}

pub(super) fn scan(preprocessed: &str, source_name: &str) -> Result<Scanned> {
    let tokens = user_tokens(preprocessed);
    if let Some((token, feature)) = tokens.iter().find_map(|token| Some((token, refused(token.text)?))) {
        let file = if token.file.ends_with(SOURCE_FILE) { source_name } else { token.file };
        return Err(Error::unsupported(format!(
            "{file}:{}: the CPU back end has no {feature} ({})",
            token.line, token.text
        ))
        .with_remedy("use the CUDA back end, or put another way under #ifdef VKCUDA_CPU"));
    }

    let mut scanned = Scanned { text: String::new(), kernels: Vec::new(), mangled: Vec::new() };
    let mut copied = 0;
    let mut c_names = Vec::new();
    // For each open brace, whether what it holds has C linkage.
    let mut scopes = Vec::new();
    let mut declared_c = None;
    // The kernel whose body is being read, and the scopes around it.
    let mut open_kernel = None;
    for (index, token) in tokens.iter().enumerate() {
        let is_c = declared_c.or(scopes.last().copied()).unwrap_or(false);
        match token.text {
            "\"C\"" | "\"C++\"" if index > 0 && tokens[index - 1].text == "extern" => {
                declared_c = Some(token.text == "\"C\"");
            }
            "__global__" => {
                scanned.text += &preprocessed[copied..token.start];
                copied = token.start + token.text.len();
                let Some(name) = declared_name(&tokens[index + 1..]) else { continue };
                if is_c || c_names.contains(&name) {
                    c_names.push(name);
                    // The loop over threads takes it in, and can hoist what they share.
                    scanned.text += "inline __attribute__((always_inline))";
                    open_kernel = Some((name, scopes.len()));
                } else {
                    scanned.mangled.push(name.into());
                }
            }
            ";" => {
                declared_c = None;
                open_kernel.take_if(|&mut (_, depth)| depth == scopes.len());
            }
            "{" => {
                scopes.push(is_c);
                declared_c = None;
            }
            "}" => {
                scopes.pop();
                let in_parameters = tokens.get(index + 1).is_some_and(|next| matches!(next.text, "," | ")"));
                if let Some((name, _)) = open_kernel.take_if(|&mut (_, depth)| depth == scopes.len() && !in_parameters)
                {
                    scanned.text += &preprocessed[copied..=token.start];
                    copied = token.start + 1;
                    let _ = write!(
                        scanned.text,
                        " extern \"C\" __attribute__((visibility(\"default\"))) constexpr ::vkcuda_cpu::Entry \
                         {ENTRY_PREFIX}{name} = ::vkcuda_cpu::EntryOf<{name}>::entry;"
                    );
                    scanned.kernels.push(name.into());
                }
            }
            _ => {}
        }
    }
    scanned.text += &preprocessed[copied..];
    Ok(scanned)
}

/// The feature that `word` belongs to, if the back end lacks it.
fn refused(word: &str) -> Option<&'static str> {
    const WARP: [&str; 8] =
        ["__shfl", "__ballot", "__all_sync", "__any_sync", "__uni_sync", "__match_", "__reduce_", "__activemask"];
    match word {
        "__shared__" => Some("shared memory"),
        "asm" | "__asm" | "__asm__" => Some("inline PTX"),
        _ if word.starts_with("__syncthreads") || word == "__syncwarp" => Some("barriers"),
        _ if WARP.iter().any(|prefix| word.starts_with(prefix)) => Some("warp intrinsics"),
        _ => None,
    }
}

/// The name before a declaration's parameters, which are the first brackets that are not an attribute's.
fn declared_name<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let mut depth = 0;
    for pair in tokens.windows(2) {
        match (pair[0].text, pair[1].text) {
            (";" | "{", _) => break,
            ("(" | "[", _) => depth += 1,
            (")" | "]", _) => depth -= 1,
            (name, "(") if depth == 0 && !matches!(name, "__attribute__" | "void") => return Some(name),
            _ => {}
        }
    }
    None
}

/// The words, literals and punctuation outside the prelude, with the places that line markers give them.
fn user_tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let (mut start, mut file, mut line) = (0, "", 1);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let is_directive = first == '#' && (start == 0 || text[..start].ends_with('\n'));
        let length = if is_directive { rest.find('\n').map_or(rest.len(), |end| end + 1) } else { token_length(rest) };
        let token = &rest[..length];
        if let Some(marker) = is_directive.then(|| line_marker(token)).flatten() {
            (line, file) = marker;
        } else {
            if !is_directive && !first.is_whitespace() && !file.ends_with(PRELUDE_FILE) {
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
    let (line, rest) = directive.strip_prefix("# ")?.split_once(" \"")?;
    Some((line.parse().ok()?, rest.rsplit_once('"')?.0))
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
