//! The field that one of Home Assistant's templates reads, if it does no more than that.

use crate::inputs::message::WHOLE;

/// These leave a reading as it is, or only round it.
const PLAIN_FILTERS: [&str; 9] =
    ["default", "float", "int", "is_defined", "lower", "round", "string", "trim", "upper"];

pub(super) fn field_of(template: &str) -> Option<String> {
    let mut parts =
        template.trim().strip_prefix("{{")?.strip_suffix("}}")?.split('|').map(str::trim);
    let variable = parts.next()?;
    if !parts.all(is_plain_filter) {
        return None;
    }
    if variable == "value" {
        return Some(WHOLE.to_owned());
    }
    let (mut rest, mut field) = (variable.strip_prefix("value_json")?, String::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = first_step(rest)?;
        field += &step;
    }
    Some(
        if field.is_empty() { WHOLE } else { field.strip_prefix('.').unwrap_or(&field) }.to_owned(),
    )
}

fn is_plain_filter(filter: &str) -> bool {
    let (name, arguments) = filter.split_once('(').unwrap_or((filter, ")"));
    PLAIN_FILTERS.contains(&name.trim_end())
        && arguments.find(')').map(|end| end + 1) == Some(arguments.len())
}

/// Splits off `.key`, `['key']` or `[0]`, and writes it as a field's name has it.
fn first_step(path: &str) -> Option<(String, &str)> {
    if let Some(path) = path.strip_prefix('.') {
        let end = path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len());
        return (end > 0).then(|| (format!(".{}", &path[..end]), &path[end..]));
    }
    let (inside, rest) = path.strip_prefix('[')?.split_once(']')?;
    let unquoted = |mark| {
        let key = inside.trim().strip_prefix(mark)?.strip_suffix(mark)?;
        (!key.contains([mark, '\\'])).then(|| format!(".{key}"))
    };
    let place = || inside.trim().parse::<u16>().ok().map(|place| format!("[{place}]"));
    Some((unquoted('\'').or_else(|| unquoted('"')).or_else(place)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_only_reads_a_field_gives_its_name() {
        for (template, field) in [
            ("{{ value }}", "."),
            ("{{value_json}}", "."),
            ("{{ value_json.co2 | float(0) | round(1) }}", "co2"),
            (r#"{{ value_json["DS18B20-1"].Temperature|is_defined }}"#, "DS18B20-1.Temperature"),
            ("{{ value_json.axes[2]['a b'] }}", "axes[2].a b"),
            ("{{ value_json[0] }}", "[0]"),
        ] {
            assert_eq!(field_of(template).as_deref(), Some(field), "{template}");
        }
    }

    #[test]
    fn a_template_that_computes_gives_none() {
        for template in [
            "",
            "{{ value_json.t / 10 }}",
            "{{ value_json.t | float(0) * (1.8) }}",
            "{{ value_json.t | multiply(2) }}",
            "{{ value_json.t | round( }}",
            "{{ value_json.a }} {{ value_json.b }}",
            "{{ value_json['a' ~ 'b'] }}",
            "{{ value_json. }}",
            "{{ value_jsonx }}",
            "{% if value_json.on %}ON{% endif %}",
        ] {
            assert_eq!(field_of(template), None, "{template}");
        }
    }
}
