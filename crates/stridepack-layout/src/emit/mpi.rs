//! Generates a C function that builds an `MPI_Datatype`.

use super::portable::{PortableMember, PortableType};
use crate::error::{Error, Result};

#[derive(Default)]
struct CFunction {
    /// The arguments of each struct type, inner ones first.
    structs: Vec<String>,
}

pub fn write(name: &str, item: &PortableType) -> Result<String> {
    let mut function = CFunction::default();
    match item {
        PortableType::Struct { size, members } => function.add(*size, members.iter().map(parts))?,
        _ => function.add(item.size(), [(0, item)].into_iter())?,
    };
    let (count, last) = (function.structs.len(), function.structs.len() - 1);
    let build = |(number, arguments): (usize, &String)| {
        format!(
            "    if (error == MPI_SUCCESS) {{\n{arguments}\
             \x20       error = MPI_Type_create_struct((int)(sizeof types / sizeof *types), lengths, offsets, types, &bare);\n\
             \x20       if (error == MPI_SUCCESS) {{\n\
             \x20           error = MPI_Type_create_resized(bare, 0, size, &made[{number}]);\n\
             \x20           MPI_Type_free(&bare);\n\
             \x20       }}\n\
             \x20       count += error == MPI_SUCCESS;\n\
             \x20   }}\n"
        )
    };
    let steps: String = function.structs.iter().enumerate().map(build).collect();
    Ok(format!(
        "#include <mpi.h>

/* Gives a committed type, which the caller frees. */
static inline int {name}_mpi_type(MPI_Datatype *type)
{{
    MPI_Datatype made[{count}], bare;
    int error = MPI_SUCCESS, count = 0;

{steps}    if (error == MPI_SUCCESS)
        error = MPI_Type_commit(&made[{last}]);
    if (error == MPI_SUCCESS)
        *type = made[--count];
    while (count > 0)
        MPI_Type_free(&made[--count]);
    return error;
}}"
    ))
}

fn parts(part: &PortableMember) -> (u64, &PortableType) {
    (part.offset, &part.item)
}

impl CFunction {
    /// Adds a struct type, and returns the C expression for its handle.
    fn add<'a>(
        &mut self,
        size: u64,
        members: impl Iterator<Item = (u64, &'a PortableType)>,
    ) -> Result<String> {
        let (mut lengths, mut offsets, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (offset, item) in members {
            let (mut length, element) = item.block();
            types.push(match element {
                PortableType::Struct { size, members } => self.add(*size, members.iter().map(parts))?,
                PortableType::Number { predefined: Some(predefined), .. } if is_in_every_mpi(*predefined) => {
                    predefined.mpi_name().into()
                }
                _ => {
                    length *= element.size();
                    "MPI_BYTE".into()
                }
            });
            if length > i32::MAX as u64 {
                return Err(Error::Refused(format!(
                    "an array of {length} elements is too long for MPI's int; leave it out"
                )));
            }
            lengths.push(length.to_string());
            offsets.push(offset.to_string());
        }
        let [lengths, offsets, types] = [lengths, offsets, types].map(|list| {
            list.chunks(6).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n            ")
        });
        let arguments = format!(
            "        int lengths[] = {{{lengths}}};\n        MPI_Aint offsets[] = {{{offsets}}}, size = {size};\n        \
             MPI_Datatype types[] = {{{types}}};\n"
        );
        let number =
            self.structs.iter().position(|earlier| *earlier == arguments).unwrap_or(self.structs.len());
        self.structs.extend((number == self.structs.len()).then_some(arguments));
        Ok(format!("made[{number}]"))
    }
}

/// Whether every MPI has this type. Optional ones are emitted as bytes.
fn is_in_every_mpi(predefined: stridepack::Predefined) -> bool {
    predefined.language() == stridepack::Language::C && predefined.mpi_name().starts_with("MPI_")
}
