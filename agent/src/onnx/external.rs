//! Refuses a model that keeps weights in other files.
//!
//! Only the one file is handed to a device, and it must not name files there. Some versions of the
//! runtime would read them, so every tensor is looked at first. The numbers are `onnx.proto`'s.

use super::OnnxError;

/// The limit of protobuf's own parser.
const MAX_DEPTH: usize = 100;

/// The messages that can lead to a tensor.
#[derive(Clone, Copy)]
enum Part {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    SparseTensor,
    Tensor,
}

pub(super) fn refuse_external_weights(model: &[u8]) -> Result<(), OnnxError> {
    let cause = match has_external_weights(model, Part::Model, 0) {
        Some(false) => return Ok(()),
        Some(true) => "it keeps weights in another file",
        None => "it is cut short, or in another format",
    };
    Err(OnnxError::Unreadable(cause.to_owned()))
}

/// `None` if the message is malformed.
fn has_external_weights(mut message: &[u8], part: Part, depth: usize) -> Option<bool> {
    while !message.is_empty() {
        let tag = u32::try_from(varint(&mut message)?).ok()?;
        let length = match tag & 7 {
            0 => varint(&mut message).map(|_| 0)?,
            1 => 8,
            2 => usize::try_from(varint(&mut message)?).ok()?,
            5 => 4,
            _ => return None,
        };
        let content = message.split_off(..length)?;
        let inner = match (part, tag >> 3) {
            (Part::Tensor, 13) => return Some(true),
            (Part::Model, 25) => Part::Function,
            (Part::Model, 7) | (Part::Attribute, 6 | 11) => Part::Graph,
            (Part::Graph, 1) | (Part::Function, 7) => Part::Node,
            (Part::Node, 5) | (Part::Function, 11) => Part::Attribute,
            (Part::Graph, 15) | (Part::Attribute, 22 | 23) => Part::SparseTensor,
            (Part::Graph, 5) | (Part::Attribute, 5 | 10) | (Part::SparseTensor, 1 | 2) => {
                Part::Tensor
            }
            _ => continue,
        };
        if depth == MAX_DEPTH {
            return None;
        }
        if has_external_weights(content, inner, depth + 1)? {
            return Some(true);
        }
    }
    Some(false)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = 1 + bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}
