//! Reads and writes of files, in every form.

use stridepack_host::{Address, Buffer, Code, Handle, Handles, Numbers, Statuses};

use super::entry::{intercept, synchronising};
use crate::staged::file::Position::{Explicit, Individual, Shared};
use crate::staged::file::{self, Access};
use crate::state::fast_path::passes;

/// Declares file calls, each as `Name / its large form: direction, position;`. There are three groups: blocking,
/// nonblocking, and the first halves of split collectives. An explicit position names its offset argument.
macro_rules! accesses {
    (blocking { $($a:ident / $a_large:ident: $a_reads:ident, $a_at:ident $(($a_offset:ident))?;)* }
     nonblocking { $($b:ident / $b_large:ident: $b_reads:ident, $b_at:ident $(($b_offset:ident))?;)* }
     split { $($c:ident / $c_large:ident: $c_reads:ident, $c_at:ident $(($c_offset:ident))?;)* }) => {
        intercept! { ACCESSES, forwarded, synchronising;
            $($a / $a_large:
            (file: Handle, $($a_offset: i64,)? data: Address, count: Count, datatype: Handle, status: Address)
            unless passes(datatype),
            next => file::run(Access { file, position: $a_at $(($a_offset))?, reads: $a_reads },
                Buffer::new(data, count, datatype), Statuses::new(status, 1),
                &|b, status| next(file, $($a_offset,)? b.address(), count, b.datatype(), status.address()));)*

            $($b / $b_large:
            (file: Handle, $($b_offset: i64,)? data: Address, count: Count, datatype: Handle, request: Address)
            unless passes(datatype),
            next => file::begin(Access { file, position: $b_at $(($b_offset))?, reads: $b_reads },
                Buffer::new(data, count, datatype), Handles::new(request, 1),
                &|b| next(file, $($b_offset,)? b.address(), count, b.datatype(), request));)*

            $($c / $c_large: (file: Handle, $($c_offset: i64,)? data: Address, count: Count, datatype: Handle)
            unless passes(datatype),
            next => file::begin_split(
                Access { file, position: $c_at $(($c_offset))?, reads: $c_reads },
                Buffer::new(data, count, datatype), &|b| next(file, $($c_offset,)? b.address(), count, b.datatype()));)*
        }
    };
}

const READ: bool = true;
const WRITE: bool = false;

accesses! {
    blocking {
        MPI_File_read / MPI_File_read_c: READ, Individual;
        MPI_File_read_all / MPI_File_read_all_c: READ, Individual;
        MPI_File_read_at / MPI_File_read_at_c: READ, Explicit(offset);
        MPI_File_read_at_all / MPI_File_read_at_all_c: READ, Explicit(offset);
        MPI_File_read_shared / MPI_File_read_shared_c: READ, Shared;
        MPI_File_read_ordered / MPI_File_read_ordered_c: READ, Shared;
        MPI_File_write / MPI_File_write_c: WRITE, Individual;
        MPI_File_write_all / MPI_File_write_all_c: WRITE, Individual;
        MPI_File_write_at / MPI_File_write_at_c: WRITE, Explicit(offset);
        MPI_File_write_at_all / MPI_File_write_at_all_c: WRITE, Explicit(offset);
        MPI_File_write_shared / MPI_File_write_shared_c: WRITE, Shared;
        MPI_File_write_ordered / MPI_File_write_ordered_c: WRITE, Shared;
    }
    nonblocking {
        MPI_File_iread / MPI_File_iread_c: READ, Individual;
        MPI_File_iread_all / MPI_File_iread_all_c: READ, Individual;
        MPI_File_iread_at / MPI_File_iread_at_c: READ, Explicit(offset);
        MPI_File_iread_at_all / MPI_File_iread_at_all_c: READ, Explicit(offset);
        MPI_File_iread_shared / MPI_File_iread_shared_c: READ, Shared;
        MPI_File_iwrite / MPI_File_iwrite_c: WRITE, Individual;
        MPI_File_iwrite_all / MPI_File_iwrite_all_c: WRITE, Individual;
        MPI_File_iwrite_at / MPI_File_iwrite_at_c: WRITE, Explicit(offset);
        MPI_File_iwrite_at_all / MPI_File_iwrite_at_all_c: WRITE, Explicit(offset);
        MPI_File_iwrite_shared / MPI_File_iwrite_shared_c: WRITE, Shared;
    }
    split {
        MPI_File_read_all_begin / MPI_File_read_all_begin_c: READ, Individual;
        MPI_File_read_at_all_begin / MPI_File_read_at_all_begin_c: READ, Explicit(offset);
        MPI_File_read_ordered_begin / MPI_File_read_ordered_begin_c: READ, Shared;
        MPI_File_write_all_begin / MPI_File_write_all_begin_c: WRITE, Individual;
        MPI_File_write_at_all_begin / MPI_File_write_at_all_begin_c: WRITE, Explicit(offset);
        MPI_File_write_ordered_begin / MPI_File_write_ordered_begin_c: WRITE, Shared;
    }
}

// A staged split read is unpacked at its end, so missing that would lose its data.
intercept! { ENDS, alike, synchronising;
    MPI_File_read_all_end MPI_File_read_at_all_end MPI_File_read_ordered_end
    MPI_File_write_all_end MPI_File_write_at_all_end MPI_File_write_ordered_end:
    (file: Handle, data: Address, status: Address)
    unless false,
    next => file::end_split(file, data, Statuses::new(status, 1), &|data, status| next(file, data, status.address()));

    // A file's handle is a pointer in every ABI.
    MPI_File_close: (file: Address) unless false, next => {
        Numbers::<false>::one::<usize>(file).handle(0).into_iter().for_each(file::before_close);
        next(file)
    };
}
