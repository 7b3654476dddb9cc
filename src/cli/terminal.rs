//! Output: colour only on a terminal, and nothing in users' text that a terminal would obey.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::Error;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

impl Format {
    pub fn write(self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Error> {
        match self {
            Self::Text => show(&text()),
            Self::Json => print(&json(data)),
            Self::Yaml => print(&crate::yaml::to_string(data)),
        }
    }
}

/// Control characters, and those that reorder or break a line.
fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with what a terminal would obey spelled out.
pub fn safe(text: &str) -> String {
    text.chars().fold(String::new(), |mut safe, c| {
        if is_obeyed(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
        safe
    })
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", safe(text))
}

pub fn json(data: &impl Serialize) -> String {
    // Reports are JSON-like, so they always serialise.
    let text = serde_json::to_string_pretty(data).unwrap_or_default();
    text.chars().chain(['\n']).fold(String::new(), |mut escaped, c| {
        if is_obeyed(c) && c != '\n' {
            _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}

/// Aligned columns under `titles`. A cell that is too wide pushes on only its own row.
pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [(Style, String); N]>) -> String {
    const WIDEST: usize = 60;
    let rows = [titles.map(|title| (DIM, title.to_owned()))].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|(style, text)| (style, safe(&text)))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].1.chars().count()).filter(|&width| width <= WIDEST).max().unwrap_or(0)
    });
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for ((style, cell), width) in row.iter().zip(widths) {
            let style = if cell.is_empty() { PLAIN } else { *style };
            line += &paint(style, cell);
            line += &" ".repeat(width.saturating_sub(cell.chars().count()) + 3);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// A reader that has had enough, such as `head`, is no error.
fn write(mut to: impl Write, text: &str) -> Result<(), Error> {
    match to.write_all(text.as_bytes()).and_then(|()| to.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(()),
    }
}

/// Writes data as it is.
pub fn print(text: &str) -> Result<(), Error> {
    write(io::stdout(), text)
}

/// Writes painted text, without the paint unless it goes to a terminal.
pub fn show(text: &str) -> Result<(), Error> {
    write(anstream::stdout(), text)
}

pub fn warn(message: &str) {
    tell(YELLOW, "warning:", message);
}

pub fn complain(message: &str) {
    tell(RED, "error:", message);
}

fn tell(style: Style, word: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(safe).collect();
    _ = write(anstream::stderr(), &format!("{} {}\n", paint(style.bold(), word), lines.join("\n  ")));
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\x1b[2J\r\u{9b}\u{202e}\x7f";

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(safe(HOSTILE), r"é\u{1b}[2J\r\u{9b}\u{202e}\u{7f}");
    }

    #[test]
    fn json_and_yaml_keep_control_characters_as_escapes() {
        for text in [HOSTILE.to_owned(), format!("{HOSTILE}\nsecond line\n")] {
            for written in [json(&[&text]), crate::yaml::to_string(&[&text])] {
                assert!(!written.contains(|c: char| c.is_control() && c != '\n'), "{written:?}");
                assert_eq!(crate::yaml::parse(&written).unwrap()[0], text);
            }
        }
    }
}
