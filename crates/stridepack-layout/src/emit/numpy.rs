//! Generates Python that defines a NumPy dtype.

use stridepack::Predefined;

use super::portable::PortableType;
use crate::model::{Class, Float};

pub fn write(name: &str, item: &PortableType) -> String {
    format!("import numpy as np\n\n{name}_dtype = np.dtype({})", dtype(item, 0))
}

fn dtype(item: &PortableType, depth: usize) -> String {
    match item {
        PortableType::Number { class, size, predefined, is_big_endian } => {
            let order = if *is_big_endian { '>' } else { '<' };
            let is_long = matches!(predefined, Some(Predefined::LongDouble | Predefined::LongDoubleComplex));
            let letter = match (class, size) {
                (Class::Bool, 1) => return "\"?\"".into(),
                (Class::Char, 1) => return "\"S1\"".into(),
                (Class::Signed | Class::SignedEnum | Class::Bool, 1 | 2 | 4 | 8) => 'i',
                (Class::Unsigned | Class::UnsignedEnum | Class::Char, 1 | 2 | 4 | 8) => 'u',
                (Class::Float(format), _) if is_long || *format == Float::Ieee && *size <= 8 => 'f',
                (Class::Complex(_), _) if is_long || matches!(size, 8 | 16) => 'c',
                _ => return format!("\"V{size}\""),
            };
            format!("\"{order}{letter}{size}\"")
        }
        PortableType::Array { .. } => {
            let (mut shape, mut element) = (Vec::new(), item);
            while let PortableType::Array { count, element: inner } = element {
                shape.push(count.to_string());
                element = inner;
            }
            let element = match element {
                PortableType::Number { class: Class::Char, size: 1, .. } => {
                    format!("\"S{}\"", shape.pop().unwrap_or_default())
                }
                _ => dtype(element, depth),
            };
            match shape.len() {
                0 => element,
                1 => format!("({element}, ({},))", shape[0]),
                _ => format!("({element}, ({}))", shape.join(", ")),
            }
        }
        PortableType::Struct { size, members } => {
            let indent = "    ".repeat(depth);
            // A JSON string literal is also a valid Python one.
            let names: Vec<_> =
                members.iter().map(|part| serde_json::Value::from(&*part.name).to_string()).collect();
            let offsets: Vec<_> = members.iter().map(|part| part.offset.to_string()).collect();
            let formats =
                members.iter().map(|part| format!("{indent}        {},\n", dtype(&part.item, depth + 2)));
            format!(
                "{{\n{indent}    \"names\": [{}],\n{indent}    \"offsets\": [{}],\n{indent}    \"formats\": [\n{}{indent}    ],\n\
                 {indent}    \"itemsize\": {size},\n{indent}}}",
                names.join(", "),
                offsets.join(", "),
                formats.collect::<String>()
            )
        }
    }
}
