/* stridepack's calls that take the handles of your program's MPI: the planned exchange, and MPI datatypes. It is for C99
 * and C++. SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef STRIDEPACK_MPI_H
#define STRIDEPACK_MPI_H

/* MPI's constants may expand to C casts, which must not trip a C++ program's -Wold-style-cast. */
#if defined(__cplusplus) && defined(__GNUC__) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "stridepack.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A plan that redistributes a global array: each rank holds one part (`has`) and receives another (`wants`). Creating,
 * running and freeing a plan are collective. If creation fails, every rank gets the same error. The arrays must outlive
 * the plan; the views and the lists need not. */
typedef struct spk_exchange spk_exchange;

/* A view, and where it lies in the global array. Each list has an entry for each of the view's axes. */
typedef struct spk_part {
    const spk_view *view;
    /* The global indices of its first element. */
    const int64_t *starts;
    /* Null, or for each axis of the view, the global axis that it runs along. */
    const int64_t *axes;
    /* Both null, or for a block-cyclic part: the block size, and the number of ranks, along each axis. */
    const int64_t *blocks, *grid;
} spk_part;

/* A view's first element has the global indices `starts`. `periods` gives each axis's global length if it is periodic, and
 * 0 if not; it may be null. The views may be boxes of one array, and may hold different numbers, which are cast. */
int spk_exchange_create(MPI_Comm comm, const spk_view *has, const int64_t *has_starts, const spk_view *wants,
                        const int64_t *wants_starts, const int64_t *periods, spk_exchange **out);

/* Likewise for `count` arrays at once, whose parts may be block-cyclic. */
int spk_exchange_create_parts(MPI_Comm comm, size_t count, const spk_part *has, const spk_part *wants,
                              const int64_t *periods, spk_exchange **out);

/* Plans a halo exchange for `count` arrays. `ghosts` is the number of ghost cells at each end of each axis, and
 * `starts` the global indices of the first interior element. */
int spk_exchange_create_halo(MPI_Comm comm, size_t count, const spk_view *arrays, const int64_t *starts,
                             const int64_t *ghosts, const int64_t *periods, spk_exchange **out);

/* Runs the exchange, and blocks until this rank may use its arrays again. */
int spk_exchange_run(spk_exchange *plan);

/* Runs the exchange in reverse: each element of `wants` is reduced by `op` into the rank that owns it, in a
 * deterministic order. SPK_SUM adds ghost cells into their owners, and SPK_REPLACE undoes a transpose. */
int spk_exchange_run_backwards(spk_exchange *plan, int op);

/* Nonblocking runs. Until the wait, do not write the elements being sent or use those being received. A start never
 * blocks on another rank, but a wait may block until the other ranks call theirs. */
int spk_exchange_start(spk_exchange *plan);
int spk_exchange_start_backwards(spk_exchange *plan, int op);
int spk_exchange_wait(spk_exchange *plan);

/* Makes later runs use other arrays, which must have the layouts that the plan was made with. For a halo plan, pass one
 * view for each array; otherwise pass pairs, `has` then `wants`. This call is not collective. */
int spk_exchange_set_arrays(spk_exchange *plan, size_t count, const spk_view *arrays);

/* Describes this rank's peers, with the bytes exchanged and the transport used for each. The last three arguments are
 * those of spk_type_notation. */
int spk_exchange_describe(const spk_exchange *plan, char *buffer, size_t room, size_t *len);

/* Frees a plan, after waiting for any run in progress. `plan` may be null. */
void spk_exchange_free(spk_exchange *plan);

/* Allocates and frees zeroed memory that the node's other ranks can read, so that an exchange needs only one copy. Both
 * calls are collective, but each rank may ask for a different size. */
int spk_shared_alloc(MPI_Comm comm, size_t bytes, void **out);
void spk_shared_free(void *memory);

#ifdef __cplusplus
}
#endif

/* The callbacks of an spk_mpi_library follow. A predefined type that is not listed here is built from simpler ones. */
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
        MPI_Datatype built = MPI_Type_f2c(made);
        code = spk_type_export_committed(MPI_Type_commit(&built));
        if (code == SPK_OK) *out = built;
        else MPI_Type_free(&built);
    }
    return code;
}

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <algorithm>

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

    /// Does nothing after MPI_Finalize, so the object may be a local variable of `main`.
    ~MpiDatatype() {
        int is_finalized = 0;
        MPI_Finalized(&is_finalized);
        if (handle_ != MPI_DATATYPE_NULL && !is_finalized) MPI_Type_free(&handle_);
    }

    operator MPI_Datatype() const noexcept { return handle_; }

private:
    MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

/// A view, and the global indices of its first element.
class Part {
public:
    using List = Datatype::List;

    template <class View> Part(View &&view, List starts) : is_const_(std::is_const_v<detail::ElementOf<View>>) {
        const detail::Described described(view);
        view_ = *described.get();
        lengths_.assign(view_.lengths, view_.lengths + view_.rank);
        strides_.assign(view_.strides, view_.strides + view_.rank);
        starts_ = std::move(starts);
    }

    /// For a view that is stored with its axes permuted: the global axis that each of its axes runs along. `starts` and
    /// the other lists stay in the view's axis order.
    Part &along(List axes) {
        axes_ = std::move(axes);
        return *this;
    }

    /// Makes the part block-cyclic. For each axis, `blocks` is the block size and `grid` the number of ranks.
    Part &block_cyclic(List blocks, List grid) {
        blocks_ = std::move(blocks), grid_ = std::move(grid);
        return *this;
    }

private:
    friend class Exchange;

    /// Returns `starts`, or null if any list has the wrong length. The library then reports the error on every rank;
    /// throwing here would leave the other ranks hanging in the collective call.
    const std::int64_t *starts_if_fits(const List &periods) const {
        for (const List *list : {&axes_, &blocks_, &grid_, &periods}) {
            if (!list->empty() && list->size() != view_.rank) return nullptr;
        }
        return starts_.size() == view_.rank ? starts_.data() : nullptr;
    }

    static const std::int64_t *or_null(const List &list) { return list.empty() ? nullptr : list.data(); }
    spk_view view() const { return {view_.data, view_.element, view_.rank, lengths_.data(), strides_.data()}; }

    spk_view view_;
    List lengths_, strides_, starts_, axes_, blocks_, grid_;
    bool is_const_;
};

/// An spk_exchange that frees itself. The arrays must outlive it.
class Exchange {
public:
    using List = Datatype::List;

    /// `periods` has each axis's global length if it is periodic, and 0 if not.
    Exchange(MPI_Comm comm, const Part &has, const Part &wants, const List &periods = {})
        : Exchange(comm, std::vector<Part>{has}, std::vector<Part>{wants}, periods) {}

    /// For several arrays at once.
    Exchange(MPI_Comm comm, const std::vector<Part> &has, const std::vector<Part> &wants, const List &periods = {}) {
        std::vector<spk_view> views;
        std::vector<spk_part> parts;
        views.reserve(has.size() + wants.size());
        for (const std::vector<Part> *side : {&has, &wants}) {
            for (const Part &part : *side) {
                is_const_[side == &wants] |= part.is_const_;
                parts.push_back({&views.emplace_back(part.view()), part.starts_if_fits(periods), Part::or_null(part.axes_),
                                 Part::or_null(part.blocks_), Part::or_null(part.grid_)});
            }
        }
        spk_exchange *plan = nullptr;
        const spk_part *wanted = has.size() == wants.size() ? parts.data() + has.size() : nullptr;
        detail::check(spk_exchange_create_parts(comm, std::max(has.size(), wants.size()), parts.data(), wanted,
                                                Part::or_null(periods), &plan));
        plan_.reset(plan);
    }

    /// Plans a halo exchange for one view or more. `ghosts` is the number of ghost cells at each end of each axis, and
    /// `starts` the global indices of the first interior element.
    template <class View, class... Others>
    static Exchange halo(MPI_Comm comm, View &&view, const List &starts, const List &ghosts, const List &periods = {},
                         Others &&...others) {
        static_assert(!(std::is_const_v<detail::ElementOf<View>> || ... || std::is_const_v<detail::ElementOf<Others>>),
                      "the view is const");
        const Part parts[] = {Part(view, starts), Part(others, starts)...};
        std::vector<spk_view> views;
        for (const Part &part : parts) views.push_back(part.view());
        const std::int64_t *fitting = ghosts.size() == starts.size() ? parts[0].starts_if_fits(periods) : nullptr;
        spk_exchange *plan = nullptr;
        detail::check(spk_exchange_create_halo(comm, views.size(), views.data(), fitting, ghosts.data(),
                                               Part::or_null(periods), &plan));
        return Exchange(plan);
    }

    void run() { detail::check(spk_exchange_run(writing(1))); }
    void start() { detail::check(spk_exchange_start(writing(1))); }
    void wait() { detail::check(spk_exchange_wait(plan_.get())); }

    /// Runs the exchange in reverse: each element of `wants` is reduced by `op` into the rank that owns it.
    void run_backwards(Op op) { detail::check(spk_exchange_run_backwards(writing(0), static_cast<int>(op))); }
    void start_backwards(Op op) { detail::check(spk_exchange_start_backwards(writing(0), static_cast<int>(op))); }

    /// Makes later runs use other views, which must have the layouts that the plan was made with. For a halo plan, pass
    /// one view for each array; otherwise pass pairs, `has` then `wants`.
    template <class... Views> void set_arrays(Views &&...views) {
        set_described({std::is_const_v<detail::ElementOf<Views>>...}, detail::Described(views)...);
    }

    /// Describes this rank's peers, with the bytes exchanged and the transport used for each.
    std::string describe() const {
        std::size_t len = 0;
        detail::check(spk_exchange_describe(plan_.get(), nullptr, 0, &len));
        std::string text(len, '\0');
        detail::check(spk_exchange_describe(plan_.get(), text.data(), len + 1, nullptr));
        return text;
    }

private:
    struct Free {
        void operator()(spk_exchange *plan) const { spk_exchange_free(plan); }
    };

    explicit Exchange(spk_exchange *halo) : plan_(halo), is_halo_(true) {}

    template <class... Described> void set_described(std::initializer_list<bool> are_const, const Described &...described) {
        const spk_view views[] = {*described.get()...};
        detail::check(spk_exchange_set_arrays(plan_.get(), sizeof...(Described), views));
        is_const_ = {};
        std::size_t index = 0;
        for (const bool is_const : are_const) is_const_[index++ % 2] |= is_const;
        if (is_halo_) is_const_.fill(is_const_[0] || is_const_[1]);
    }

    spk_exchange *writing(std::size_t side) const {
        if (is_const_[side]) throw Error(SPK_ERR_ARGUMENT, "this run would write to a view that is const");
        return plan_.get();
    }

    std::unique_ptr<spk_exchange, Free> plan_;
    /// Whether any `has` view is const, and whether any `wants` view is.
    std::array<bool, 2> is_const_{};
    bool is_halo_ = false;
};

/// Zeroed elements in memory that the node's other ranks can read, so that an exchange takes one copy. Every rank of the
/// communicator makes one, with its own size.
template <class T> class SharedArray {
public:
    SharedArray(MPI_Comm comm, std::size_t size) : size_(size) {
        static_assert(detail::is_plain_data<T>, "its elements are never constructed, so they must be plain data");
        void *memory = nullptr;
        detail::check(spk_shared_alloc(comm, size <= SIZE_MAX / sizeof(T) ? size * sizeof(T) : SIZE_MAX, &memory));
        memory_.reset(static_cast<T *>(memory));
    }

    T *data() const { return memory_.get(); }
    std::size_t size() const { return size_; }
    T *begin() const { return data(); }
    T *end() const { return data() + size_; }
    T &operator[](std::size_t index) const { return data()[index]; }

private:
    struct Free {
        void operator()(T *memory) const { spk_shared_free(memory); }
    };

    std::unique_ptr<T, Free> memory_;
    std::size_t size_;
};

} // namespace stridepack
#endif

#endif
