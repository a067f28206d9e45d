//! Bytes written as text. Errors complete a sentence that starts with the field's name, and never
//! quote the text, which may be a secret pasted in the wrong place.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{self, general_purpose};

pub type Decoded = Result<Vec<u8>, &'static str>;

/// For the standard alphabet, and for the URL-safe one.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<[engine::Simd; 2]> = LazyLock::new(|| {
    [engine::Simd::standard, engine::Simd::url_safe]
        .map(|new| new(general_purpose::NO_PAD_INDIFFERENT))
});
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static BASE64: LazyLock<[engine::GeneralPurpose; 2]> = LazyLock::new(|| {
    [general_purpose::STANDARD_NO_PAD_INDIFFERENT, general_purpose::URL_SAFE_NO_PAD_INDIFFERENT]
});

/// The groups of digits in hex as tools print it: with or without 0x, spaces and colons.
fn hex_groups(text: &str) -> Option<Vec<&str>> {
    // PostgreSQL writes bytes after a \x.
    let text = text.strip_prefix("\\x").unwrap_or(text);
    let groups = text.split(|character: char| character == ':' || character.is_whitespace());
    let groups =
        groups.map(|group| group.strip_prefix("0x").or(group.strip_prefix("0X")).unwrap_or(group));
    let all_hex = |group: &str| group.bytes().all(|byte| byte.is_ascii_hexdigit());
    groups.filter(|group| !group.is_empty()).map(|group| all_hex(group).then_some(group)).collect()
}

/// "1 2" could be one byte or two, so each group must be whole bytes.
fn whole_bytes(groups: &[&str]) -> Decoded {
    let are_whole = groups.iter().all(|group| group.len() % 2 == 0);
    let bytes = const_hex::decode(groups.concat()).ok().filter(|_| are_whole);
    bytes.ok_or("has an odd number of hex digits")
}

/// The bytes of `{0x30, 0x4F}`, with or without its braces, or a declaration around them.
pub fn c_array(text: &str) -> Option<Vec<u8>> {
    let code = without_comments(text.contains(['x', 'X']).then_some(text)?);
    // `xxd -i` adds a declaration of the length.
    let array = code.split_once(';').filter(|(_, after)| !after.contains([',', '{']));
    let text = array.map_or(&*code, |(array, _)| array).trim();
    let items = match text.strip_suffix('}').and_then(|text| text.split_once('{')) {
        Some((declaration, items))
            if declaration.is_empty() || declaration.trim_end().ends_with('=') =>
        {
            items
        }
        _ => text.contains(',').then_some(text)?,
    };
    let byte = |item: &str| {
        let digits = item.strip_prefix("0x").or(item.strip_prefix("0X"))?;
        u8::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    items.trim_end().trim_end_matches(',').split(',').map(str::trim).map(byte).collect()
}

fn without_comments(mut code: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = code.split_once('/') {
        let end = if after.starts_with('*') { "*/" } else { "\n" };
        let is_comment = after.starts_with(['*', '/']);
        kept.extend([before, if is_comment { " " } else { "/" }]);
        code = if is_comment { after.split_once(end).map_or("", |(_, rest)| rest) } else { after };
    }
    kept + code
}

#[inline(always)]
pub fn hex(text: &str) -> Decoded {
    let in_groups = |()| whole_bytes(&hex_groups(text).ok_or("is not hex")?);
    const_hex::decode(text).or_else(|_| c_array(text).ok_or(())).or_else(in_groups)
}

/// A number in hex, which need not fill its first byte.
pub fn hex_number(text: &str) -> Decoded {
    const_hex::decode(text).or_else(|_| {
        let Some(groups) = hex_groups(text) else { return c_array(text).ok_or("is not hex") };
        let (first, rest) = groups.split_first().ok_or("is not hex")?;
        let first = "0".repeat(first.len() % 2) + first;
        whole_bytes(&[&[first.as_str()], rest].concat())
    })
}

/// Standard or URL-safe, padded or not, on one line or several.
pub fn base64(text: &str) -> Decoded {
    let [standard, url_safe] = &*BASE64;
    let to_standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    let cleaned = || {
        let mut letters: Vec<_> = text.bytes().map(to_standard).collect();
        letters.retain(|byte| !byte.is_ascii_whitespace());
        letters
    };
    let bytes = standard.decode(text).or_else(|_| url_safe.decode(text));
    bytes.or_else(|_| standard.decode(cleaned())).map_err(|_| "is not base64")
}

pub const IS_PRIVATE: &str = "is a private key; give the public key, and keep this one secret";

/// One PEM block (RFC 7468), even if its line breaks were lost or turned into `\n`. A chain of
/// certificates gives them end to end.
fn pem(text: &str) -> Decoded {
    if text.contains("PRIVATE KEY") {
        return Err(IS_PRIVATE);
    }
    let parts: Vec<_> = text.split("-----").skip(1).collect();
    let (blocks, loose) = parts.as_chunks::<4>();
    let is_chain = blocks.iter().all(|[begin, ..]| *begin == "BEGIN CERTIFICATE");
    match blocks {
        [[begin, body, end, _], more @ ..]
            if begin.starts_with("BEGIN ")
                && end.starts_with("END ")
                && loose.is_empty()
                && (more.is_empty() || is_chain) =>
        {
            let mut bytes = pem_body(body)?;
            // Only an authority needs the others, and it will miss one that is damaged.
            for issuer in more.iter().filter_map(|[_, body, ..]| pem_body(body).ok()) {
                bytes.extend(issuer);
            }
            Ok(bytes)
        }
        _ => Err("must be exactly one PEM block, from its BEGIN line to its END line"),
    }
}

fn pem_body(body: &str) -> Decoded {
    let mended = body.contains('\\').then(|| body.replace("\\n", "").replace("\\r", ""));
    base64(mended.as_deref().unwrap_or(body)).map_err(|_| "has a damaged PEM body")
}

/// Hex, else PEM or OpenSSH's line of a key, else base64.
#[inline(always)]
pub fn any(text: &str) -> Decoded {
    const_hex::decode(text).or_else(|_| any_but_plain_hex(text))
}

fn any_but_plain_hex(text: &str) -> Decoded {
    let may_be_hex =
        |byte: u8| byte.is_ascii_hexdigit() || !byte.is_ascii_graphic() || b"xX:\\".contains(&byte);
    if let Some(groups) = text.bytes().all(may_be_hex).then(|| hex_groups(text)).flatten() {
        whole_bytes(&groups)
    } else if text.contains("-----BEGIN") {
        pem(text)
    } else if let Some(line) =
        text.trim().strip_prefix("ssh-").filter(|line| line.contains(" AAAA"))
    {
        let key = line.split_whitespace().nth(1).filter(|_| !line.contains('\n'));
        base64(key.ok_or("has several OpenSSH keys; list them in a table, or in a file each")?)
    } else {
        base64(text).or_else(|_| c_array(text).ok_or("is neither hex, base64 nor PEM"))
    }
}

#[cfg(test)]
mod tests;
