//! How a teacher's values become classes.

use fogline_core::learn::Class;
use fogline_host::settings::{Section, SettingsError, Value};
use fogline_host::wording::quoted;

use crate::labels::settings::read_class;
use crate::settings::Classes;

#[derive(Clone, Debug)]
pub enum TeacherRule {
    /// A value is the name of a class, or else says yes or no to the positive one.
    ByName {
        classes: Classes,
        positive: Option<Class>,
    },
    /// A value that is not listed labels nothing.
    Table(Vec<(String, Class)>),
    Between {
        above: f64,
        below: f64,
        class: Class,
        otherwise: Option<Class>,
    },
}

impl TeacherRule {
    pub const KEYS: [&str; 5] = ["classes", "above", "below", "class", "otherwise"];

    pub fn read(
        teacher: &Section<'_>,
        classes: &Classes,
        positive: Option<Class>,
    ) -> Result<Self, SettingsError> {
        let [table, above, below, class, otherwise] = Self::KEYS.map(|key| teacher.get(key));
        match (table, above.or(below), class.or(otherwise)) {
            (Some(table), Some(_), _) => {
                return Err(table.error("a teacher has either `classes` or a limit. Remove one"));
            }
            (_, None, Some(stray)) => {
                return Err(stray.error(format!("`{}` needs `above` or `below`", stray.key())));
            }
            (Some(table), ..) => {
                let entry = |it: &Value| Ok((it.key().to_owned(), read_class(it, classes)?));
                let entries = table.entries(1..=1_024)?.iter().map(entry);
                return entries.collect::<Result<_, _>>().map(Self::Table);
            }
            (None, None, None) => {
                return Ok(Self::ByName { classes: classes.clone(), positive });
            }
            (None, Some(_), _) => {}
        }
        let limit = |key, usual| teacher.or(key, usual, |limit| limit.number(-1e18..=1e18));
        let (above, below) = (limit("above", f64::NEG_INFINITY)?, limit("below", f64::INFINITY)?);
        if above >= below {
            return Err(teacher.error("no value is both over `above` and under `below`"));
        }
        let class = match positive.filter(|_| class.is_none()) {
            Some(positive) => positive,
            None => {
                read_class(teacher.require("class", &quoted(classes.name(Class(1))))?, classes)?
            }
        };
        let other = (classes.len() == 2).then_some(Class(class.0 ^ 1));
        let otherwise = teacher.or("otherwise", other, |it| read_class(it, classes).map(Some))?;
        Ok(Self::Between { above, below, class, otherwise })
    }

    pub fn classify(&self, value: &str) -> Option<Class> {
        match self {
            Self::ByName { classes, positive } => classes.find(value).or_else(|| {
                let flag = number(value).filter(|number| [0.0, 1.0].contains(number))?;
                positive.map(|positive| Class(positive.0 ^ u8::from(flag == 0.0)))
            }),
            Self::Table(entries) => {
                let is_alike = |key: &str| {
                    key.eq_ignore_ascii_case(value)
                        || number(key).is_some_and(|key| Some(key) == number(value))
                };
                let exact = entries.iter().find(|(key, _)| key == value);
                exact.or_else(|| entries.iter().find(|(key, _)| is_alike(key))).map(|it| it.1)
            }
            Self::Between { above, below, class, otherwise } => {
                let value = number(value)?;
                if *above < value && value < *below { Some(*class) } else { *otherwise }
            }
        }
    }
}

fn number(value: &str) -> Option<f64> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" => Some(1.0),
        "false" | "off" | "no" => Some(0.0),
        other => other.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
