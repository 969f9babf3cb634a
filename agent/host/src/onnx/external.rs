//! Refuses a model that keeps weights in other files.
//!
//! Only the one file is handed to a device, and it must not name files there. Some versions of the
//! runtime would read them, so every tensor is looked at first. The numbers are `onnx.proto`'s.

use super::OnnxError;

/// The limit of protobuf's own parser.
const MAX_DEPTH: usize = 100;

/// The messages that can lead to a tensor.
#[derive(Clone, Copy)]
enum ProtobufMessage {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    SparseTensor,
    Tensor,
}

pub(super) fn refuse_external_weights(model: &[u8]) -> Result<(), OnnxError> {
    let cause = match has_external_weights(model, ProtobufMessage::Model, 0) {
        Some(false) => return Ok(()),
        Some(true) => "it keeps weights in another file",
        None => "it is cut short, or in another format",
    };
    Err(OnnxError::Unreadable(cause.to_owned()))
}

/// `None` if the message is malformed.
fn has_external_weights(mut message: &[u8], part: ProtobufMessage, depth: usize) -> Option<bool> {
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
            (ProtobufMessage::Tensor, 13) => return Some(true),
            (ProtobufMessage::Model, 25) => ProtobufMessage::Function,
            (ProtobufMessage::Model, 7) | (ProtobufMessage::Attribute, 6 | 11) => {
                ProtobufMessage::Graph
            }
            (ProtobufMessage::Graph, 1) | (ProtobufMessage::Function, 7) => ProtobufMessage::Node,
            (ProtobufMessage::Node, 5) | (ProtobufMessage::Function, 11) => {
                ProtobufMessage::Attribute
            }
            (ProtobufMessage::Graph, 15) | (ProtobufMessage::Attribute, 22 | 23) => {
                ProtobufMessage::SparseTensor
            }
            (ProtobufMessage::Graph, 5)
            | (ProtobufMessage::Attribute, 5 | 10)
            | (ProtobufMessage::SparseTensor, 1 | 2) => ProtobufMessage::Tensor,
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
