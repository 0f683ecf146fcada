//! Finds kernels and variables by the names that they have in the source.

use cpp_demangle::DemangleOptions;

use crate::error::{Error, Result};

/// A kernel or a variable of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// What the back end finds it by.
    pub linker_name: String,
    /// With its namespaces and template arguments.
    pub name: String,
    /// The types of a kernel's parameters in brackets, where its linker name tells them.
    pub parameters: String,
}

impl Symbol {
    pub fn new(linker_name: &str) -> Self {
        Self::of_signature(linker_name, &Self::demangle(linker_name).unwrap_or_else(|| linker_name.into()))
    }

    pub fn demangle(linker_name: &str) -> Option<String> {
        // A plain name such as `i` would be read as a type.
        let symbol = linker_name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(linker_name).ok())??;
        symbol.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()
    }

    /// `signature` is a demangled name.
    pub fn of_signature(linker_name: &str, signature: &str) -> Self {
        // NVIDIA's compilers put what is static in a namespace of their own.
        let is_written = |scope: &&str| !scope.starts_with("_INTERNAL_") && !scope.starts_with("_GLOBAL__N_");
        let signature = signature.replace("(anonymous namespace)::", "");
        let signature = signature.split("::").filter(is_written).collect::<Vec<_>>().join("::");
        let (name, parameters) = split_parameters(&signature);
        Self { linker_name: linker_name.into(), name: name.into(), parameters: parameters.into() }
    }

    /// Whether it belongs to a compiler or to our own headers.
    pub fn is_private(&self) -> bool {
        ["vkcuda_", "$", "__", "{", "."].iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// The name, with the parameters only if another of `all` has the same.
    pub fn unique_name(&self, all: &[Self]) -> String {
        let is_overloaded = all.iter().any(|other| other != self && other.name == self.name);
        format!("{}{}", self.name, if is_overloaded { &self.parameters } else { "" })
    }
}

fn split_parameters(signature: &str) -> (&str, &str) {
    let mut depth = 0;
    let is_opening = |letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    };
    let start = signature.ends_with(')').then(|| signature.rfind(is_opening)).flatten();
    signature.split_at(start.unwrap_or(signature.len()))
}

/// The words and signs of a name, spelt so that the source and the demangler agree on `7u`, `(Mode)1` and `unsigned`.
fn words(name: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut words, mut rest) = (Vec::<&str>::new(), name.trim().trim_start_matches("::"));
    while let Some(first) = rest.chars().next() {
        let length = if is_word(first) { rest.find(|it| !is_word(it)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (word, is_number) = (&rest[..length], first.is_ascii_digit());
        rest = rest[length..].trim_start();
        if (is_number || word == "-") && words.last() == Some(&")") {
            words.truncate(words.iter().rposition(|&word| word == "(").unwrap_or(words.len()));
        }
        match word {
            "const" | "__restrict__" | "restrict" => {}
            "int" if matches!(words.last(), Some(&("unsigned" | "long" | "short"))) => {}
            "true" => words.push("1"),
            "false" => words.push("0"),
            _ if is_number => words.push(word.trim_end_matches(['u', 'U', 'l', 'L'])),
            _ => words.push(word),
        }
    }
    words
}

/// The one symbol that `wanted` names. If `may_shorten`, it can leave out namespaces and template arguments.
pub(crate) fn find_symbol<'a>(symbols: &'a [Symbol], wanted: &str, may_shorten: bool) -> Result<Option<&'a Symbol>> {
    if let Some(symbol) = symbols.iter().find(|it| it.linker_name == wanted || it.unique_name(symbols) == wanted) {
        return Ok(Some(symbol));
    }
    let (name, parameters) = split_parameters(wanted.trim());
    let (name, parameters) = (words(name), words(parameters));
    let is_whole = |full: &[&str]| full == name;
    let is_short = |full: &[&str]| {
        let plain = full.split(|&word| word == "<").next().unwrap_or(full);
        [full, plain].iter().any(|it| it.strip_suffix(&*name).is_some_and(|rest| matches!(rest, [] | [.., ":"])))
    };
    let fitting = |fits: &dyn Fn(&[&str]) -> bool| -> Vec<_> {
        let has_parameters = |symbol: &&Symbol| parameters.is_empty() || words(&symbol.parameters) == parameters;
        symbols.iter().filter(|symbol| fits(&words(&symbol.name))).filter(has_parameters).collect()
    };
    let mut candidates = fitting(&is_whole);
    if candidates.is_empty() && may_shorten && !name.is_empty() {
        candidates = fitting(&is_short);
    }
    match candidates[..] {
        [] => Ok(None),
        [symbol] => Ok(Some(symbol)),
        _ => {
            let names: Vec<_> = candidates.iter().map(|symbol| symbol.unique_name(symbols)).collect();
            Err(Error::invalid(format!("the name {wanted:?} is ambiguous: it fits {}", names.join(", ")))
                .with_remedy("ask for one of those, as it is written there"))
        }
    }
}

/// The linker name of a variable in a namespace, for a module whose symbols cannot be listed.
pub(crate) fn mangled_variable(name: &str) -> String {
    let parts: Vec<_> = name.trim_start_matches("::").split("::").collect();
    match parts[..] {
        [plain] => plain.into(),
        _ => format!("_ZN{}E", parts.iter().map(|part| format!("{}{part}", part.len())).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_a_name_finds_its_symbol() {
        let linker_names = [
            "i",
            "_Z4fillILi7EEvPi",
            "_Z4fillILin3EEvPi",
            "_ZN2fx4blurILj3ELb1EjEEvPKT1_",
            "_Z4modeIL4Mode1EEvv",
            "_Z5scalePf",
            "_Z5scalePdi",
            "_ZN40_INTERNAL_00000000_4_k_cu_1ba74988_117171n1sE",
            "_ZN42_GLOBAL__N__00000000_4_k_cu_1ba74988_117174an_kEv",
        ];
        let symbols = linker_names.map(Symbol::new);
        let names = [
            &["i", "::i"][..],
            &["fill<7>", "fill< 7 >", "fill<7>(int *)", linker_names[1]],
            &["fill<-3>"],
            &["fx::blur<3, true, unsigned>", "blur<3u,1,unsigned int>", "blur", "blur(const unsigned*)"],
            &["mode<(Mode)1>", "mode<1>", "mode"],
            &["scale(float*)"],
            &["scale(double*, int)"],
            &["n::s", "s"],
            &["an_k"],
        ];
        for (symbol, names) in symbols.iter().zip(names) {
            for name in names {
                assert_eq!(find_symbol(&symbols, name, true).unwrap(), Some(symbol), "{name}");
            }
        }
        for absent in ["", "fill<8>", "lur", "x::blur", "scale(int)", ")", "é("] {
            assert_eq!(find_symbol(&symbols, absent, true).unwrap(), None, "{absent}");
        }
        assert_eq!(find_symbol(&symbols, "blur", false).unwrap(), None);
        let ambiguous = find_symbol(&symbols, "scale", true).unwrap_err();
        assert!(ambiguous.message().contains("scale(float*), scale(double*, int)"), "{ambiguous}");
    }
}
