//! Just enough JSON for a guest. The host sends only well-formed JSON, so nothing here validates.

/// The text that starts at a JSON value. It is empty for a value that is not there.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Json(text.trim_start())
    }

    /// Returns an object's member. Of two with one key, the last counts.
    pub fn get(self, key: &str) -> Self {
        let mut found = Json("");
        let mut name = self.inside('{');
        while let Some(decoded) = name.string() {
            let value = name.next();
            if decoded == key {
                found = value;
            }
            name = value.next();
        }
        found
    }

    /// Returns an array's first element.
    pub fn first(self) -> Self {
        self.inside('[')
    }

    /// Returns the value as it was written.
    pub fn raw(self) -> &'a str {
        let (mut depth, mut quoted, mut escaped) = (0, false, false);
        for (i, byte) in self.0.bytes().enumerate() {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => quoted = !quoted,
                _ if quoted => {}
                b'}' | b']' | b',' | b':' if depth == 0 => return self.0[..i].trim_end(),
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        self.0.trim_end()
    }

    /// Decodes a string. Half of a surrogate pair becomes U+FFFD.
    pub fn string(self) -> Option<String> {
        let mut chars = self.0.strip_prefix('"')?.chars();
        let mut units = Vec::new(); // UTF-16, as \u escapes are
        loop {
            match chars.next()? {
                '"' => return Some(String::from_utf16_lossy(&units)),
                '\\' => units.push(match chars.next()? {
                    'b' => 0x08,
                    't' => 0x09,
                    'n' => 0x0a,
                    'f' => 0x0c,
                    'r' => 0x0d,
                    'u' => {
                        u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok()?
                    }
                    other => other as u16,
                }),
                other => units.extend_from_slice(other.encode_utf16(&mut [0; 2])),
            }
        }
    }

    fn inside(self, bracket: char) -> Self {
        Json::new(self.0.strip_prefix(bracket).unwrap_or(""))
    }

    /// Returns what follows this value and its comma or colon.
    fn next(self) -> Self {
        let rest = self.0[self.raw().len()..].trim_start();
        Json::new(rest.strip_prefix([',', ':']).unwrap_or(""))
    }
}

/// Encodes text as a JSON string.
pub fn quote(text: &str) -> String {
    let mut json = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\0'..='\x1f' => json += &format!("\\u{:04x}", c as u32),
            _ => json.push(c),
        }
    }
    json + "\""
}
