//! Text for places that have a size limit.

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shorten("éééé", 8), "éééé");
        assert_eq!(shorten("éééé", 6), "é…");
    }
}
