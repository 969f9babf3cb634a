//! The types of a table's fields.
//!
//! Text is checked as it is parsed. Numbers and lists are checked when their limits are given, so
//! that a value of the wrong type is told the limits too.

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::ops::{Deref, RangeInclusive};
use std::path::PathBuf;
use std::time::Duration;

use fogline_core::wire::Topic;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Checked, Field, Setting, SettingsError};
use crate::wording::{did_you_mean, quoted};

/// The longest class, feature or column name.
pub const MAX_TEXT_BYTES: usize = 255;
/// The longest path, URL or argument of a program.
const MAX_LONG_TEXT_BYTES: usize = 4_096;

/// A value of any type. It displays as an error may show it.
#[derive(Deserialize)]
pub enum Any {
    Text(String),
    Number(f64),
    Flag(bool),
    List(Vec<IgnoredAny>),
    Table(Vec<IgnoredAny>),
}

impl Display for Any {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // It may hold a password.
            Self::Text(text)
                if text.contains("://") || text.contains('@') && text.contains(':') =>
            {
                f.write_str("a URL")
            }
            Self::Text(text) => f.write_str(&quoted(text)),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Table(entries) => write!(f, "a table of {}", entries.len()),
        }
    }
}

/// Declares a newtype that `$check` makes from a `Setting<Any>` as it is parsed.
macro_rules! checked {
    ($(#[$doc:meta])* $name:ident($inner:ty) = $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Deserialize)]
        #[serde(try_from = "Setting<Any>")]
        pub struct $name($inner);

        impl TryFrom<Setting<Any>> for $name {
            type Error = SettingsError;

            fn try_from(setting: Setting<Any>) -> Checked<Self> {
                $check(&setting).map(Self)
            }
        }

        impl From<$name> for $inner {
            fn from(value: $name) -> Self {
                value.0
            }
        }

        impl Deref for $name {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }
    };
}

checked! {
    /// Short text. A bare number or boolean, as in `classes = [0, 1]`, is taken as it would be printed.
    Text(String) = text
}
checked! {
    /// Text that can stand in an MQTT topic.
    Name(String) = |setting| name(setting, text(setting)?)
}
checked! {
    /// Text for the operating system, which may be empty. It may hold a password, so no error shows it.
    LongText(String) = long_text
}
checked! {
    /// A path, relative to the file or, after `--set`, to the working directory.
    FilePath(PathBuf) = |setting| path(setting, &long_text(setting)?)
}
checked! {
    /// An IP address, or `localhost`, and a port.
    Address(SocketAddr) = address
}

fn text(setting: &Setting<Any>) -> Checked<String> {
    match &**setting {
        Any::Text(text) if (1..=MAX_TEXT_BYTES).contains(&text.len()) => Ok(text.clone()),
        Any::Number(number) if number.abs() < 1e15 => Ok(number.to_string()),
        Any::Flag(flag) => Ok(flag.to_string()),
        other => Err(setting.must_be(format!("text of 1 to {MAX_TEXT_BYTES} bytes"), other)),
    }
}

fn name<T>(setting: &Setting<T>, name: String) -> Checked<String> {
    if Topic::allows_name(&name) {
        return Ok(name);
    }
    Err(setting.error(format!(
        "{} cannot go in an MQTT topic: {}",
        quoted(&name),
        Topic::NAME_RULE
    )))
}

pub(super) fn long_text(setting: &Setting<Any>) -> Checked<String> {
    match &**setting {
        Any::Text(text) if text.len() > MAX_LONG_TEXT_BYTES || text.contains('\0') => {
            let limit = format!("at most {MAX_LONG_TEXT_BYTES} bytes, and no zero byte");
            Err(setting.error(format!("`{}` must have {limit}", setting.key().escape_debug())))
        }
        Any::Text(text) => Ok(text.clone()),
        _ => text(setting),
    }
}

pub(super) fn path<T>(setting: &Setting<T>, path: &str) -> Checked<PathBuf> {
    match path {
        "" => Err(setting.must_be("a path", quoted(path))),
        _ => Ok(setting.origin().resolve(path)),
    }
}

fn address(setting: &Setting<Any>) -> Checked<SocketAddr> {
    let text = text(setting).ok().map(|text| text.replacen("localhost:", "127.0.0.1:", 1));
    text.and_then(|text| text.parse().ok()).ok_or_else(|| {
        setting.must_be("an address and a port, such as \"127.0.0.1:1883\"", &**setting)
    })
}

impl<T> Setting<T> {
    /// Its own key, which must be able to stand in an MQTT topic.
    pub fn key_as_name(&self) -> Checked<String> {
        name(self, self.key().to_owned())
    }
}

impl Setting<LongText> {
    /// As a [`FilePath`], for a key that may also be a URL.
    pub fn path(&self) -> Checked<PathBuf> {
        path(self, self)
    }
}

impl Setting<Text> {
    /// The option that it names.
    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Checked<T> {
        let chosen = options.iter().find(|(name, _)| *name == self.0);
        chosen.map(|(_, option)| *option).ok_or_else(|| {
            let advice = did_you_mean(self, options.iter().map(|(name, _)| *name));
            self.error(format!("this release has no {} {}. {advice}", self.key(), quoted(self)))
        })
    }
}

impl Field<Text> {
    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Checked<Option<T>> {
        self.try_map(|text| text.choice(options))
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Number(Any);

/// A whole number.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Count(Any);

/// A duration with its unit, such as `"30s"`, in microseconds.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct DurationUs(Any);

/// A quantity that can only be had by giving its limits.
pub trait Bounded {
    type Value: PartialOrd;

    /// What was written, and its value if it is of the right type.
    fn parse(&self) -> (&Any, Option<Self::Value>);

    fn expected(least: Self::Value, most: Self::Value) -> String;
}

impl Bounded for Number {
    type Value = f64;

    fn parse(&self) -> (&Any, Option<f64>) {
        (&self.0, if let Any::Number(number) = self.0 { Some(number) } else { None })
    }

    fn expected(least: f64, most: f64) -> String {
        format!("a number from {least} to {most}")
    }
}

impl Bounded for Count {
    type Value = u32;

    fn parse(&self) -> (&Any, Option<u32>) {
        match self.0 {
            Any::Number(number) if f64::from(number as u32) == number => {
                (&self.0, Some(number as u32))
            }
            _ => (&self.0, None),
        }
    }

    fn expected(least: u32, most: u32) -> String {
        format!("a whole number from {least} to {most}")
    }
}

impl Bounded for DurationUs {
    type Value = u64;

    fn parse(&self) -> (&Any, Option<u64>) {
        let Any::Text(text) = &self.0 else { return (&self.0, None) };
        (
            &self.0,
            humantime::parse_duration(text).ok().and_then(|it| it.as_micros().try_into().ok()),
        )
    }

    fn expected(least: u64, most: u64) -> String {
        let [least, most] = [least, most].map(duration_text);
        format!("a duration with its unit, from \"{least}\" to \"{most}\"")
    }
}

impl<T: Bounded> Setting<T> {
    pub fn within(&self, limits: RangeInclusive<T::Value>) -> Checked<T::Value> {
        let (written, value) = T::parse(self);
        value.filter(|value| limits.contains(value)).ok_or_else(|| {
            let (least, most) = limits.into_inner();
            self.must_be(T::expected(least, most), written)
        })
    }
}

impl<T: Bounded> Field<T> {
    pub fn within(&self, limits: RangeInclusive<T::Value>) -> Checked<Option<T::Value>> {
        self.try_map(|setting| setting.within(limits))
    }
}

/// A duration as a deployment would write it.
pub fn duration_text(micros: u64) -> String {
    humantime::format_duration(Duration::from_micros(micros)).to_string()
}

/// A table, or a short form of it such as `false`.
#[derive(Deserialize)]
pub enum TableOr<T, U> {
    Table(T),
    Other(U),
}

#[derive(Deserialize)]
pub enum ListOr<T, U> {
    List(Vec<Setting<T>>),
    Other(U),
}

/// A table whose keys are the user's own names.
pub type Entries<T> = TableOr<Vec<Setting<T>>, Any>;
pub type List<T> = ListOr<T, Any>;
/// A list, or its only item without the brackets.
pub type OneOrMore<T> = ListOr<T, Setting<T>>;

impl<T> Setting<Entries<T>> {
    /// From the top of the file down.
    pub fn entries(&self, count: RangeInclusive<usize>) -> Checked<&[Setting<T>]> {
        let found = match &**self {
            TableOr::Table(entries) if count.contains(&entries.len()) => return Ok(entries),
            TableOr::Table(entries) => format!("a table of {}", entries.len()),
            TableOr::Other(other) => other.to_string(),
        };
        Err(self.must_be(format!("a table of {} to {} entries", count.start(), count.end()), found))
    }
}

impl<T> Field<Entries<T>> {
    /// None if it is absent.
    pub fn entries(&self, most: usize) -> Checked<&[Setting<T>]> {
        self.get().map_or(Ok(&[]), |table| table.entries(0..=most))
    }
}

impl<T> Setting<List<T>> {
    pub fn items(&self, count: RangeInclusive<usize>) -> Checked<&[Setting<T>]> {
        self.items_called("items", count)
    }

    /// The same, with a noun for the items in the error.
    pub fn items_called(&self, noun: &str, count: RangeInclusive<usize>) -> Checked<&[Setting<T>]> {
        match &**self {
            ListOr::List(items) => self.counted(items, noun, count),
            ListOr::Other(other) => Err(self.must_be(a_list_of(noun, count), other)),
        }
    }

    /// Its texts, no two alike.
    pub fn distinct(&self, count: RangeInclusive<usize>) -> Checked<Vec<String>>
    where
        T: Deref<Target = String>,
    {
        distinct(self.items_called("names", count)?)
    }
}

impl<T> Setting<OneOrMore<T>> {
    pub fn all(&self) -> &[Setting<T>] {
        match &**self {
            ListOr::List(items) => items,
            ListOr::Other(only) => std::slice::from_ref(only),
        }
    }

    pub fn up_to(&self, most: usize) -> Checked<&[Setting<T>]> {
        self.counted(self.all(), "names", 1..=most)
    }

    /// Its texts, no two alike.
    pub fn distinct(&self, most: usize) -> Checked<Vec<String>>
    where
        T: Deref<Target = String>,
    {
        distinct(self.up_to(most)?)
    }
}

impl<T, U> Setting<ListOr<T, U>> {
    fn counted<'a>(
        &self,
        items: &'a [Setting<T>],
        noun: &str,
        count: RangeInclusive<usize>,
    ) -> Checked<&'a [Setting<T>]> {
        if count.contains(&items.len()) {
            return Ok(items);
        }
        Err(self.must_be(a_list_of(noun, count), format!("a list of {}", items.len())))
    }
}

fn a_list_of(noun: &str, count: RangeInclusive<usize>) -> String {
    match count.into_inner() {
        (least, most) if least == most => format!("a list of {least}"),
        (least, most) => format!("a list of {least} to {most} {noun}"),
    }
}

fn distinct<T: Deref<Target = String>>(items: &[Setting<T>]) -> Checked<Vec<String>> {
    let mut texts = Vec::new();
    for item in items {
        if texts.contains(&***item) {
            return Err(item.error(format!("`{}` has {} twice", item.key(), quoted(item))));
        }
        texts.push(item.to_string());
    }
    Ok(texts)
}
