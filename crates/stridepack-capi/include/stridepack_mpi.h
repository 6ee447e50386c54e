/* Builds the MPI datatype of a stridepack type, in the MPI that your program is compiled against. It is for C99 and
 * C++. SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef STRIDEPACK_MPI_H
#define STRIDEPACK_MPI_H

/* MPI's own constants may be C casts. */
#if defined(__cplusplus) && defined(__GNUC__) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "stridepack.h"

/* These four are the calls of an spk_mpi_library. An element that is not listed is built from simpler ones. */
static inline int spk_mpi_predefined(const char *name, size_t len, int32_t *out) {
#define SPK_MPI_NAMED(handle) {#handle, handle}
    const struct {
        const char *name;
        MPI_Datatype handle;
    } known[] = {
        SPK_MPI_NAMED(MPI_BYTE), SPK_MPI_NAMED(MPI_PACKED), SPK_MPI_NAMED(MPI_AINT), SPK_MPI_NAMED(MPI_OFFSET),
        SPK_MPI_NAMED(MPI_COUNT), SPK_MPI_NAMED(MPI_C_BOOL), SPK_MPI_NAMED(MPI_CHAR), SPK_MPI_NAMED(MPI_WCHAR),
        SPK_MPI_NAMED(MPI_INT8_T), SPK_MPI_NAMED(MPI_INT16_T), SPK_MPI_NAMED(MPI_INT32_T), SPK_MPI_NAMED(MPI_INT64_T),
        SPK_MPI_NAMED(MPI_UINT8_T), SPK_MPI_NAMED(MPI_UINT16_T), SPK_MPI_NAMED(MPI_UINT32_T),
        SPK_MPI_NAMED(MPI_UINT64_T), SPK_MPI_NAMED(MPI_SIGNED_CHAR), SPK_MPI_NAMED(MPI_SHORT), SPK_MPI_NAMED(MPI_INT),
        SPK_MPI_NAMED(MPI_LONG), SPK_MPI_NAMED(MPI_LONG_LONG), SPK_MPI_NAMED(MPI_UNSIGNED_CHAR),
        SPK_MPI_NAMED(MPI_UNSIGNED_SHORT), SPK_MPI_NAMED(MPI_UNSIGNED), SPK_MPI_NAMED(MPI_UNSIGNED_LONG),
        SPK_MPI_NAMED(MPI_UNSIGNED_LONG_LONG), SPK_MPI_NAMED(MPI_FLOAT), SPK_MPI_NAMED(MPI_DOUBLE),
        SPK_MPI_NAMED(MPI_LONG_DOUBLE), SPK_MPI_NAMED(MPI_C_FLOAT_COMPLEX), SPK_MPI_NAMED(MPI_C_DOUBLE_COMPLEX),
        SPK_MPI_NAMED(MPI_C_LONG_DOUBLE_COMPLEX), SPK_MPI_NAMED(MPI_CXX_BOOL), SPK_MPI_NAMED(MPI_CXX_FLOAT_COMPLEX),
        SPK_MPI_NAMED(MPI_CXX_DOUBLE_COMPLEX), SPK_MPI_NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX),
        SPK_MPI_NAMED(MPI_FLOAT_INT), SPK_MPI_NAMED(MPI_DOUBLE_INT), SPK_MPI_NAMED(MPI_LONG_INT),
        SPK_MPI_NAMED(MPI_2INT), SPK_MPI_NAMED(MPI_SHORT_INT), SPK_MPI_NAMED(MPI_LONG_DOUBLE_INT),
    };
#undef SPK_MPI_NAMED
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strlen(known[i].name) == len && !memcmp(known[i].name, name, len) && known[i].handle != MPI_DATATYPE_NULL) {
            *out = MPI_Type_c2f(known[i].handle);
            return 0;
        }
    }
    return 1;
}

static inline int spk_mpi_struct(const int *i, const MPI_Aint *addresses, const int32_t *handles, MPI_Datatype *made) {
    MPI_Datatype *types = (MPI_Datatype *)malloc(((size_t)i[0] + 1) * sizeof *types);
    int code = MPI_ERR_NO_MEM;
    if (types) {
        for (int k = 0; k < i[0]; k++) types[k] = MPI_Type_f2c(handles[k]);
        code = MPI_Type_create_struct(i[0], i + 1, addresses, types, made);
    }
    free(types);
    return code;
}

static inline int spk_mpi_call(int combiner, const int *i, const MPI_Aint *addresses, MPI_Datatype old, MPI_Datatype *made) {
    switch (combiner) {
    case SPK_COMBINER_DUP: return MPI_Type_dup(old, made);
    case SPK_COMBINER_CONTIGUOUS: return MPI_Type_contiguous(i[0], old, made);
    case SPK_COMBINER_VECTOR: return MPI_Type_vector(i[0], i[1], i[2], old, made);
    case SPK_COMBINER_HVECTOR: return MPI_Type_create_hvector(i[0], i[1], addresses[0], old, made);
    case SPK_COMBINER_INDEXED: return MPI_Type_indexed(i[0], i + 1, i + 1 + i[0], old, made);
    case SPK_COMBINER_HINDEXED: return MPI_Type_create_hindexed(i[0], i + 1, addresses, old, made);
    case SPK_COMBINER_INDEXED_BLOCK: return MPI_Type_create_indexed_block(i[0], i[1], i + 2, old, made);
    case SPK_COMBINER_HINDEXED_BLOCK: return MPI_Type_create_hindexed_block(i[0], i[1], addresses, old, made);
    case SPK_COMBINER_SUBARRAY:
        return MPI_Type_create_subarray(i[0], i + 1, i + 1 + i[0], i + 1 + 2 * i[0], i[1 + 3 * i[0]], old, made);
    case SPK_COMBINER_DARRAY:
        return MPI_Type_create_darray(i[0], i[1], i[2], i + 3, i + 3 + i[2], i + 3 + 2 * i[2], i + 3 + 3 * i[2],
                                      i[3 + 4 * i[2]], old, made);
    case SPK_COMBINER_RESIZED: return MPI_Type_create_resized(old, addresses[0], addresses[1], made);
    default: return MPI_ERR_TYPE;
    }
}

static inline int spk_mpi_construct(int combiner, const int *integers, const ptrdiff_t *addresses, const int32_t *types,
                                    int32_t *out) {
    const MPI_Aint *bytes = (const MPI_Aint *)addresses;
    MPI_Datatype made = MPI_DATATYPE_NULL;
    int code = combiner == SPK_COMBINER_STRUCT ? spk_mpi_struct(integers, bytes, types, &made)
                                               : spk_mpi_call(combiner, integers, bytes, MPI_Type_f2c(types[0]), &made);
    *out = MPI_Type_c2f(made);
    return code;
}

static inline int spk_mpi_measure(int32_t handle, int64_t *out) {
    MPI_Aint lb = 0, extent = 0;
    int size = 0, code = MPI_Type_get_extent(MPI_Type_f2c(handle), &lb, &extent);
    if (code == MPI_SUCCESS) code = MPI_Type_size(MPI_Type_f2c(handle), &size);
    out[0] = lb, out[1] = extent, out[2] = size;
    return code;
}

static inline void spk_mpi_release(int32_t handle) {
    MPI_Datatype type = MPI_Type_f2c(handle);
    MPI_Type_free(&type);
}

/* Gives a new, committed MPI datatype with the same type map and bounds, which the caller frees. MPI must have been
 * initialised. It returns SPK_OK or an SPK_ERR_ code. */
static inline int spk_type_to_mpi(const spk_type *type, MPI_Datatype *out) {
    const spk_mpi_library library = {
        spk_mpi_predefined, spk_mpi_construct, spk_mpi_measure, spk_mpi_release, {MPI_ORDER_C, MPI_ORDER_FORTRAN},
        {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_DFLT_DARG},
    };
    int32_t made = 0;
    int code = spk_type_export(type, &library, out ? &made : NULL);
    if (code == SPK_OK) {
        *out = MPI_Type_f2c(made);
        MPI_Type_commit(out);
    }
    return code;
}

#if defined(__cplusplus) && __cplusplus >= 201703L
#include "stridepack.hpp"

namespace stridepack {

/// A committed MPI datatype, which converts to MPI_Datatype and frees itself.
class MpiDatatype {
public:
    explicit MpiDatatype(const Datatype &datatype) { detail::check(spk_type_to_mpi(datatype.handle(), &handle_)); }

    /// For all the elements of a view. The buffer to pass with it is the address of the view's first element.
    template <class View, class = std::enable_if_t<!std::is_base_of_v<Datatype, View>>>
    explicit MpiDatatype(const View &view) : MpiDatatype(Datatype::of(view)) {}

    MpiDatatype(MpiDatatype &&other) noexcept : handle_(std::exchange(other.handle_, MPI_DATATYPE_NULL)) {}

    MpiDatatype &operator=(MpiDatatype other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }

    /// It may outlive MPI_Finalize, as a local variable of `main` does.
    ~MpiDatatype() {
        int is_finalized = 0;
        MPI_Finalized(&is_finalized);
        if (handle_ != MPI_DATATYPE_NULL && !is_finalized) MPI_Type_free(&handle_);
    }

    operator MPI_Datatype() const noexcept { return handle_; }

private:
    MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

} // namespace stridepack
#endif

#endif
