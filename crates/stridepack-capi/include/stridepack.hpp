// stridepack for C++17, over the C library. SPDX-License-Identifier: MIT OR Apache-2.0
//
// A call that fails throws stridepack::Error, and has written nothing. A *view* is anything like a std::mdspan, a
// Kokkos::View or a strided expression of Eigen, or a contiguous range such as a std::vector. A *buffer* is a view without
// gaps. It must hold the numbers that are moved, or single bytes.
#ifndef STRIDEPACK_HPP
#define STRIDEPACK_HPP

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "stridepack.h"

namespace Kokkos {
template <class Real> class complex;
}

namespace stridepack {

/// `what()` gives the cause and the fix, and `code()` an SPK_ERR_ constant.
class Error : public std::runtime_error {
public:
    Error(int code, const std::string &message) : std::runtime_error(message), code_(code) {}
    int code() const noexcept { return code_; }

private:
    int code_;
};

/// How an incoming value is combined with the one in the target.
enum class Op {
    replace = SPK_REPLACE,
    sum = SPK_SUM,
    product = SPK_PROD,
    min = SPK_MIN,
    max = SPK_MAX,
    logical_and = SPK_LAND,
    logical_or = SPK_LOR,
    logical_xor = SPK_LXOR,
    bit_and = SPK_BAND,
    bit_or = SPK_BOR,
    bit_xor = SPK_BXOR,
    minloc = SPK_MINLOC,
    maxloc = SPK_MAXLOC,
};

enum class Order { c = SPK_ORDER_C, fortran = SPK_ORDER_FORTRAN };

class Datatype;

/// Specialise this, with `static Datatype datatype()`, to say which members of a struct are moved. Any other struct that
/// is trivially copyable is moved whole, as bytes.
template <class T> struct Describe {};

/// The datatype of a number, an enum, an array or a struct.
template <class T> const Datatype &datatype_of();

/// A view for programs that have no mdspan. Its strides count elements, and may be negative.
template <class T, std::size_t Rank> struct View {
    using value_type = std::remove_cv_t<T>;

    T *first;
    std::array<std::ptrdiff_t, Rank> extents, strides;

    static constexpr std::size_t rank() { return Rank; }
    T *data_handle() const { return first; }
    std::ptrdiff_t extent(std::size_t axis) const { return extents[axis]; }
    std::ptrdiff_t stride(std::size_t axis) const { return strides[axis]; }
};

namespace detail {

inline void check(int code) {
    if (code != SPK_OK) throw Error(code, spk_last_error());
}

template <class, template <class> class Expression, class T> struct Detect : std::false_type {};
template <template <class> class Expression, class T>
struct Detect<std::void_t<Expression<T>>, Expression, T> : std::true_type {};
template <template <class> class Expression, class T> constexpr bool has = Detect<void, Expression, T>::value;

template <class V> using Data = decltype(std::data(std::declval<V &>()));
template <class V> using DataHandle = decltype(std::declval<V &>().data_handle());
template <class V> using Extent = decltype(std::declval<V &>().extent(0));
template <class V> using RankCall = decltype(std::declval<V &>().rank());
template <class V> using RankIsZero = std::enable_if_t<V::rank() == 0>;
template <class V> using IsStrided = decltype(std::declval<V &>().is_strided());
template <class V> using Accessor = typename V::accessor_type;
template <class V> using Iterator = decltype(std::begin(std::declval<V &>()));
template <class V> using IteratesInPlace = std::enable_if_t<std::is_lvalue_reference_v<decltype(*std::declval<Iterator<V>>())>>;
template <class V> using KokkosHostSpace = typename V::traits::host_mirror_space::memory_space;
template <class V> using EigenIsVector = decltype(V::IsVectorAtCompileTime);
template <class V> using EigenIsStrided = std::enable_if_t<(V::Flags & 0x40) != 0>; // Eigen::DirectAccessBit
template <class T> using Description = decltype(Describe<T>::datatype());
template <class T> using TupleSize = std::enable_if_t<std::is_same_v<T, std::array<typename T::value_type, std::tuple_size<T>::value>>>;

template <class V> auto *first_of(V &view) {
    if constexpr (has<DataHandle, V> && !has<KokkosHostSpace, V>) {
        static_assert(std::is_pointer_v<std::decay_t<DataHandle<V>>>, "the view's data handle is not a pointer; copy it into an array first");
        return view.data_handle();
    } else {
        static_assert(has<Data, V>, "this has no address; copy or evaluate it into an array first");
        return std::data(view);
    }
}

/// The element type of a view, including any `const`.
template <class V> using ElementOf = std::remove_pointer_t<decltype(first_of(std::declval<V &>()))>;
template <class V> using ValueOf = std::remove_cv_t<ElementOf<V>>;

template <class T, class Real>
constexpr bool is_complex = std::is_same_v<T, std::complex<Real>> || std::is_same_v<T, Kokkos::complex<Real>>;

template <class T>
constexpr bool is_plain_data = std::is_trivially_copyable_v<T> || is_complex<T, float> || is_complex<T, double> || is_complex<T, long double>;

/// Deduces the default accessor of an mdspan-like type, without including <mdspan>. It is only used in `decltype`.
template <template <class...> class Mdspan, class T, class Extents, class Layout, class Own>
typename Mdspan<T, Extents>::accessor_type default_accessor(const Mdspan<T, Extents, Layout, Own> &);

/// Detects an accessor that reads memory as the default one does. One that only adds a guarantee, such as
/// `aligned_accessor`, has the default accessor as its `offset_policy`.
template <class V>
using HasPlainAccessor =
    std::enable_if_t<std::is_same_v<typename Accessor<V>::offset_policy, decltype(default_accessor(std::declval<V &>()))> &&
                     std::is_lvalue_reference_v<typename V::reference>>;

/// Whether the type of a range's iterator proves that it is contiguous.
template <class Range> constexpr bool is_known_contiguous() {
    using Own = Iterator<Range>;
#ifdef __cpp_lib_ranges
    return std::contiguous_iterator<Own>;
#else
    if constexpr (std::is_pointer_v<Own> || std::is_same_v<std::remove_const_t<Range>, std::string>) {
        return true;
    } else {
        using Vector = std::vector<ValueOf<Range>>;
        return std::is_same_v<Own, typename Vector::iterator> || std::is_same_v<Own, typename Vector::const_iterator>;
    }
#endif
}

/// The predefined type for a C++ type, or null.
template <class T> spk_type *predefined() {
    if constexpr (std::is_same_v<T, std::byte>) return SPK_BYTE;
    else if constexpr (std::is_enum_v<T>) return predefined<std::underlying_type_t<T>>();
    else if constexpr (std::is_same_v<T, bool>) return SPK_CXX_BOOL;
    else if constexpr (std::is_same_v<T, char>) return SPK_CHAR;
    else if constexpr (std::is_same_v<T, wchar_t>) return SPK_WCHAR;
    else if constexpr (std::is_same_v<T, signed char>) return SPK_SIGNED_CHAR;
    else if constexpr (std::is_same_v<T, unsigned char>) return SPK_UNSIGNED_CHAR;
    else if constexpr (std::is_same_v<T, short>) return SPK_SHORT;
    else if constexpr (std::is_same_v<T, unsigned short>) return SPK_UNSIGNED_SHORT;
    else if constexpr (std::is_same_v<T, int>) return SPK_INT;
    else if constexpr (std::is_same_v<T, unsigned>) return SPK_UNSIGNED;
    else if constexpr (std::is_same_v<T, long>) return SPK_LONG;
    else if constexpr (std::is_same_v<T, unsigned long>) return SPK_UNSIGNED_LONG;
    else if constexpr (std::is_same_v<T, long long>) return SPK_LONG_LONG;
    else if constexpr (std::is_same_v<T, unsigned long long>) return SPK_UNSIGNED_LONG_LONG;
    else if constexpr (std::is_same_v<T, float>) return SPK_FLOAT;
    else if constexpr (std::is_same_v<T, double>) return SPK_DOUBLE;
    else if constexpr (std::is_same_v<T, long double>) return SPK_LONG_DOUBLE;
    else if constexpr (is_complex<T, float>) return SPK_CXX_FLOAT_COMPLEX;
    else if constexpr (is_complex<T, double>) return SPK_CXX_DOUBLE_COMPLEX;
    else if constexpr (is_complex<T, long double>) return SPK_CXX_LONG_DOUBLE_COMPLEX;
    else return nullptr;
}

template <class T> const spk_type *element_handle();
template <class T> const spk_type *held_handle();

/// A tag for a view that is used as a buffer: either the memory that a datatype selects from, or packed data.
struct AsBuffer {};

/// Converts any C++ view to an `spk_view`, and owns the lengths and strides that it points to.
class Described {
public:
    template <class V> explicit Described(V &view) { describe(view, element_handle<ValueOf<V>>()); }

    template <class V> Described(V &buffer, AsBuffer) {
        if constexpr (std::rank_v<V> > 1) {
            using Number = std::remove_all_extents_t<V>;
            view_ = {buffer, held_handle<std::remove_cv_t<Number>>(), 0, lengths_, strides_};
            add_axes_of<V>();
        } else {
            describe(buffer, held_handle<ValueOf<V>>());
        }
    }

    Described(const Described &) = delete;
    Described &operator=(const Described &) = delete;
    const spk_view *get() const { return &view_; }

private:
    static constexpr std::size_t max_rank = 64;

    template <class V> void describe(V &view, const spk_type *element) {
        view_ = {first_of(view), element, 0, lengths_, strides_};
        if constexpr (has<EigenIsVector, V>) {
            describe_eigen(view);
        } else if constexpr (has<KokkosHostSpace, V>) {
            describe_kokkos(view);
        } else if constexpr (has<Extent, V>) {
            describe_mdspan(view);
        } else {
            describe_range(view);
        }
    }

    /// The stride counts elements of type `T`.
    template <class T, class Length, class Stride> void add_axis(Length length, Stride stride) {
        if (view_.rank == max_rank) throw Error(SPK_ERR_LIMIT, "the view has more than 64 axes, which is the limit");
        lengths_[view_.rank] = static_cast<std::int64_t>(length);
        strides_[view_.rank++] = static_cast<std::int64_t>(stride) * std::int64_t{sizeof(T)};
    }

    template <class Array> void add_axes_of() {
        add_axis<std::remove_extent_t<Array>>(std::extent_v<Array>, 1);
        if constexpr (std::rank_v<Array> > 1) add_axes_of<std::remove_extent_t<Array>>();
    }

    template <class V> void describe_eigen(V &view) {
        static_assert(has<EigenIsStrided, V>, "this expression has no strides; evaluate it into a matrix first");
        if constexpr (V::IsVectorAtCompileTime != 0) {
            add_axis<ValueOf<V>>(view.size(), view.innerStride());
        } else {
            add_axis<ValueOf<V>>(view.rows(), view.rowStride());
            add_axis<ValueOf<V>>(view.cols(), view.colStride());
        }
    }

    template <class V> void describe_kokkos(V &view) {
        static_assert(std::is_same_v<KokkosHostSpace<V>, typename V::memory_space>, "the view is not in the host's memory");
        // Every kind of Kokkos view has this overload of `stride`. It writes one extra entry, the span.
        std::size_t strides[max_rank] = {};
        view.stride(strides);
        for (std::size_t axis = 0; axis < rank_of(view); axis++) add_axis<ValueOf<V>>(view.extent(axis), strides[axis]);
    }

    template <class V> void describe_mdspan(V &view) {
        if constexpr (has<IsStrided, V>) {
            if (!view.is_strided()) throw Error(SPK_ERR_ARGUMENT, "the view's layout has no strides; use a strided one");
        }
        if constexpr (!has<RankIsZero, V>) {
            for (std::size_t axis = 0; axis < rank_of(view); axis++) add_axis<ValueOf<V>>(view.extent(axis), view.stride(axis));
        }
        if constexpr (has<Accessor, V>) {
            static_assert(has<HasPlainAccessor, V>, "the view's accessor may change its values or addresses; copy it first");
            if constexpr (has<HasPlainAccessor, V>) find_first(view, std::make_index_sequence<V::rank()>());
        }
    }

    /// Sets the address of the first element, since a layout mapping need not start at offset 0. Also checks the first
    /// and last addresses, since an accessor derived from the default one may compute them differently.
    template <class V, std::size_t... Axes> void find_first(V &view, std::index_sequence<Axes...>) {
        if ((... || !lengths_[Axes])) return;
        using Index = decltype(view.extent(0));
        const auto first = static_cast<std::size_t>(view.mapping()(static_cast<Index>(0 * Axes)...));
        const auto last = static_cast<std::size_t>(view.mapping()(static_cast<Index>(lengths_[Axes] - 1)...));
        for (const std::size_t offset : {first, last}) {
            if (std::addressof(view.accessor().access(view.data_handle(), offset)) != view.data_handle() + offset) {
                throw Error(SPK_ERR_ARGUMENT, "the view's accessor has addresses of its own; copy it into an array first");
            }
        }
        view_.data = view.data_handle() + first;
    }

    /// `data()` and `size()` do not prove that a range is contiguous, so its iterator must.
    template <class V> void describe_range(V &range) {
        static_assert(has<IteratesInPlace, V>, "the addresses of this range's elements are not known; pass a stridepack::View");
        if constexpr (has<IteratesInPlace, V>) {
            if constexpr (!is_known_contiguous<V>()) {
                const auto *next = std::data(range);
                for (const auto &element : range) {
                    if (std::addressof(element) != next++) throw Error(SPK_ERR_ARGUMENT, "the range is not contiguous; pass a view");
                }
            }
            add_axis<ValueOf<V>>(std::distance(std::begin(range), std::end(range)), 1);
        }
    }

    template <class V> static std::size_t rank_of([[maybe_unused]] V &view) {
        if constexpr (has<RankCall, V>) {
            return static_cast<std::size_t>(view.rank());
        } else if constexpr (has<KokkosHostSpace, V>) {
            return static_cast<std::size_t>(V::traits::rank);
        } else {
            return static_cast<std::size_t>(V::rank);
        }
    }

    std::int64_t lengths_[max_rank], strides_[max_rank];
    spk_view view_;
};

template <class Packed> void gather(const spk_items &items, Packed &packed) {
    static_assert(!std::is_const_v<ElementOf<Packed>>, "the target is const");
    check(spk_gather(&items, Described(packed, AsBuffer()).get()));
}

template <class Target, class Packed> void scatter(Op op, const Packed &packed, const spk_items &items) {
    static_assert(!std::is_const_v<ElementOf<Target>>, "the target is const");
    check(spk_scatter(static_cast<int>(op), Described(packed, AsBuffer()).get(), &items));
}

} // namespace detail

/// A layout, like an MPI datatype. It is immutable, and copies share it and its compiled code.
class Datatype {
public:
    using List = std::vector<std::int64_t>;
    /// An optional item count, 1 by default. If the memory holds exactly several numbers, records or whole arrays of
    /// the type, leaving it out is an error, since moving only the first is probably a mistake.
    using Count = std::optional<std::size_t>;

    /// A type with no data.
    Datatype() : Datatype(made(spk_type_contiguous, 0, SPK_BYTE)) {}

    /// From notation, such as "float64[258, 258][:, 1]".
    explicit Datatype(const std::string &notation) : Datatype(made(spk_type_parse, notation.c_str())) {}

    /// Shares a type of the C library.
    static Datatype from_handle(spk_type *handle) {
        detail::check(spk_type_retain(handle));
        return Datatype(Owned{handle});
    }

    /// All the elements of a view, with its last index fastest. The origin is its first element.
    template <class View> static Datatype of(const View &view) {
        return Datatype(made(spk_type_from_view, detail::Described(view).get()));
    }

    // MPI's constructors, with the arguments that they have in the notation.
    static Datatype contiguous(std::int64_t count, const Datatype &item) {
        return Datatype(made(spk_type_contiguous, count, item.handle()));
    }

    static Datatype vector(std::int64_t count, std::int64_t blocklength, std::int64_t stride, const Datatype &item) {
        return Datatype(made(spk_type_vector, count, blocklength, stride, item.handle()));
    }

    static Datatype hvector(std::int64_t count, std::int64_t blocklength, std::int64_t bytes, const Datatype &item) {
        return Datatype(made(spk_type_hvector, count, blocklength, bytes, item.handle()));
    }

    static Datatype indexed(const List &blocklengths, const List &displacements, const Datatype &item) {
        const std::size_t count = same_size(blocklengths, displacements);
        return Datatype(made(spk_type_indexed, count, blocklengths.data(), displacements.data(), item.handle()));
    }

    static Datatype hindexed(const List &blocklengths, const List &bytes, const Datatype &item) {
        const std::size_t count = same_size(blocklengths, bytes);
        return Datatype(made(spk_type_hindexed, count, blocklengths.data(), bytes.data(), item.handle()));
    }

    static Datatype indexed_block(std::int64_t blocklength, const List &displacements, const Datatype &item) {
        return Datatype(made(spk_type_indexed_block, displacements.size(), blocklength, displacements.data(), item.handle()));
    }

    static Datatype structure(const List &blocklengths, const List &bytes, const std::vector<Datatype> &types) {
        std::vector<spk_type *> handles;
        for (const Datatype &type : types) handles.push_back(type.handle());
        const std::size_t count = same_size(blocklengths, bytes, types);
        return Datatype(made(spk_type_struct, count, blocklengths.data(), bytes.data(), handles.data()));
    }

    static Datatype subarray(const List &sizes, const List &subsizes, const List &starts, Order order, const Datatype &item) {
        return Datatype(made(spk_type_subarray, same_size(sizes, subsizes, starts), sizes.data(), subsizes.data(),
                             starts.data(), static_cast<int>(order), item.handle()));
    }

    static Datatype resized(std::int64_t lb, std::int64_t extent, const Datatype &item) {
        return Datatype(made(spk_type_resized, item.handle(), lb, extent));
    }

    // There are no move operations: a move copies, so a moved-from type stays valid.
    Datatype(const Datatype &) = default;
    Datatype &operator=(const Datatype &) = default;

    /// For the C library's other calls. It is valid while this type or a copy of it lives.
    spk_type *handle() const noexcept { return handle_.get(); }

    /// The bytes that one item packs to, and the bytes from one item to the next.
    std::int64_t size() const noexcept { return size_; }
    std::int64_t extent() const noexcept { return extent_; }

    std::size_t packed_size(std::size_t count = 1) const {
        std::size_t bytes = 0;
        detail::check(spk_pack_size(handle(), count, &bytes));
        return bytes;
    }

    std::string notation() const {
        std::size_t len = 0;
        detail::check(spk_type_notation(handle(), nullptr, 0, &len));
        std::string text(len, '\0');
        detail::check(spk_type_notation(handle(), text.data(), len + 1, nullptr));
        return text;
    }

    /// Whether both were built by the same constructors from the same arguments.
    friend bool operator==(const Datatype &a, const Datatype &b) { return a.notation() == b.notation(); }
    friend bool operator!=(const Datatype &a, const Datatype &b) { return !(a == b); }

    /// Gathers `count` items from the buffer `memory` into the start of `packed`, and returns the bytes written. The
    /// type's displacements count from element `origin` of the buffer.
    template <class Memory, class Packed>
    std::size_t pack(const Memory &memory, Packed &&packed, Count count = {}, std::size_t origin = 0) const {
        detail::gather(items<const Memory>(detail::Described(memory, detail::AsBuffer()), count, origin), packed);
        return count.value_or(1) * static_cast<std::size_t>(size_);
    }

    /// The reverse of `pack`. The other bytes of `memory` are left unchanged.
    template <class Packed, class Memory>
    std::size_t unpack(const Packed &packed, Memory &&memory, Count count = {}, std::size_t origin = 0) const {
        accumulate(Op::replace, packed, memory, count, origin);
        return count.value_or(1) * static_cast<std::size_t>(size_);
    }

    /// As `unpack`, but combines each element with the one in `memory`.
    template <class Packed, class Memory>
    void accumulate(Op op, const Packed &packed, Memory &&memory, Count count = {}, std::size_t origin = 0) const {
        detail::scatter<Memory>(op, packed, items<Memory>(detail::Described(memory, detail::AsBuffer()), count, origin));
    }

    /// Packs the items of `memory` at `indices`, a buffer of integers. No datatype is built, so they may change with
    /// each call at no extra cost.
    template <class Memory, class Indices, class Packed>
    void pack_at(const Memory &memory, const Indices &indices, Packed &&packed) const {
        detail::gather(items_at(detail::Described(memory, detail::AsBuffer()), detail::Described(indices)), packed);
    }

    /// The reverse of `pack_at`. The items of a repeated index are combined in order.
    template <class Packed, class Indices, class Memory>
    void unpack_at(const Packed &packed, const Indices &indices, Memory &&memory, Op op = Op::replace) const {
        detail::scatter<Memory>(op, packed, items_at(detail::Described(memory, detail::AsBuffer()), detail::Described(indices)));
    }

private:
    struct Owned {
        spk_type *handle;
    };

    /// Calls a constructor of the C library.
    template <class Function, class... Arguments> static Owned made(Function *function, Arguments... arguments) {
        Owned owned{};
        detail::check(function(arguments..., &owned.handle));
        return owned;
    }

    explicit Datatype(Owned owned) : handle_(owned.handle, spk_type_free) {
        std::int64_t lb = 0;
        detail::check(spk_type_size(handle(), &size_));
        detail::check(spk_type_extent(handle(), &lb, &extent_));
    }

    template <class First, class... Others> static std::size_t same_size(const First &first, const Others &...others) {
        if ((... || (others.size() != first.size()))) throw Error(SPK_ERR_ARGUMENT, "the lists must have one length");
        return first.size();
    }

    template <class Memory> spk_items items(const detail::Described &memory, const Count &count, std::size_t origin) const {
        constexpr std::size_t size = sizeof(detail::ValueOf<Memory>);
        if (origin > PTRDIFF_MAX / size) throw Error(SPK_ERR_BUFFER, "the origin lies outside the memory; move it");
        return {memory.get(), handle(), count ? &*count : nullptr, static_cast<std::int64_t>(origin * size), nullptr};
    }

    spk_items items_at(const detail::Described &memory, const detail::Described &indices) const {
        return {memory.get(), handle(), nullptr, 0, indices.get()};
    }

    std::shared_ptr<spk_type> handle_;
    std::int64_t size_ = 0, extent_ = 0;
};

/// A struct, from pointers to the members that are moved, in their packed order: `record(&Particle::x, &Particle::id)`.
/// If the first is inherited, name the struct: `record<Particle>(…)`.
template <class Struct = void, class First, class Owner, class... Members, class... Owners>
Datatype record(First Owner::*first, Members Owners::*...others) {
    using T = std::conditional_t<std::is_void_v<Struct>, Owner, Struct>;
    // No T is constructed: only the members' addresses are taken.
    union Storage {
        Storage() {}
        ~Storage() {}
        T value;
    };
    const auto storage = std::make_unique<Storage>();
    const auto offset = [&](auto member) -> std::int64_t {
        const auto address = [](const auto &object) { return reinterpret_cast<const char *>(std::addressof(object)); };
        return address(storage->value.*member) - address(storage->value);
    };
    const Datatype::List offsets = {offset(static_cast<First T::*>(first)), offset(static_cast<Members T::*>(others))...};
    const std::vector<Datatype> types = {datatype_of<First>(), datatype_of<Members>()...};
    return Datatype::resized(0, sizeof(T), Datatype::structure(Datatype::List(types.size(), 1), offsets, types));
}

template <class Qualified> const Datatype &datatype_of() {
    using T = std::remove_cv_t<Qualified>;
    static const Datatype datatype = [] {
        if constexpr (detail::has<detail::Description, T>) {
            return Describe<T>::datatype();
        } else if constexpr (std::is_array_v<T>) {
            return Datatype::contiguous(std::extent_v<T>, datatype_of<std::remove_extent_t<T>>());
        } else if constexpr (detail::has<detail::TupleSize, T>) {
            return Datatype::contiguous(std::tuple_size_v<T>, datatype_of<typename T::value_type>());
        } else {
            static_assert(!std::is_pointer_v<T>, "a pointer means nothing in another process; leave it out");
            static_assert(detail::is_plain_data<T>, "this type cannot be moved as bytes; specialise stridepack::Describe");
            spk_type *predefined = detail::predefined<T>();
            return predefined ? Datatype::from_handle(predefined)
                              : Datatype::contiguous(sizeof(T), Datatype::from_handle(SPK_BYTE));
        }
    }();
    return datatype;
}

template <class T> const spk_type *detail::element_handle() {
    const spk_type *handle = has<Description, T> ? nullptr : predefined<T>();
    return handle ? handle : datatype_of<T>().handle();
}

/// The element type of a buffer of T. If T cannot be moved whole, the buffer is described as raw bytes, so that a
/// datatype can still select some of its members.
template <class T> const spk_type *detail::held_handle() {
    if constexpr (has<Description, T> || (is_plain_data<T> && !std::is_pointer_v<std::remove_all_extents_t<T>>)) {
        return element_handle<T>();
    } else {
        static const Datatype bytes = Datatype::contiguous(sizeof(T), Datatype::from_handle(SPK_BYTE));
        return bytes.handle();
    }
}

/// Combines each element of a view with the element of another that has the same indices. The two have one shape and one
/// type of element, and any layouts. If they share memory, the result is as if `from` had been read first.
template <class From, class To> void accumulate(Op op, const From &from, To &&to) {
    using Read = detail::ValueOf<const From>;
    using Written = detail::ValueOf<To>;
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    // The C library checks that numbers match, but cannot distinguish two struct types of the same size.
    if (!std::is_same_v<Read, Written> && !detail::predefined<Read>() && !detail::predefined<Written>()) {
        throw Error(SPK_ERR_SIGNATURE, "the source and the target hold different types; use one type for both");
    }
    detail::check(spk_view_copy(static_cast<int>(op), detail::Described(from).get(), detail::Described(to).get()));
}

/// Sets the maximum number of threads for one large call, for the whole process. Overrides `STRIDEPACK_THREADS`.
inline void set_threads(int threads) { detail::check(spk_set_threads(threads)); }

/// Copies a view into another of the same shape, and so changes its layout.
template <class From, class To> void copy(const From &from, To &&to) { stridepack::accumulate(Op::replace, from, to); }

/// As `copy`, but converts each number to the target's type.
template <class From, class To> void cast(const From &from, To &&to) {
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    detail::check(spk_view_cast(detail::Described(from).get(), detail::Described(to).get()));
}

/// `to = alpha * from + beta * to`, in one pass, for real or complex numbers. A side whose factor is 0 may hold NaNs.
template <class From, class To>
void scale(const From &from, To &&to, std::complex<double> alpha, std::complex<double> beta = 0.0, bool conjugate = false) {
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    const double first[] = {alpha.real(), alpha.imag()}, second[] = {beta.real(), beta.imag()};
    detail::check(spk_view_scale(first, detail::Described(from).get(), conjugate, second, detail::Described(to).get()));
}

/// Gathers a view into the start of a buffer, with its last index fastest. The buffer holds the view's numbers, or bytes.
template <class From, class Packed> void pack(const From &from, Packed &&packed) {
    detail::gather({detail::Described(from).get(), nullptr, nullptr, 0, nullptr}, packed);
}

/// The reverse of `pack`. Each element is combined with the one in the view by `op`.
template <class Packed, class To> void unpack(const Packed &packed, To &&to, Op op = Op::replace) {
    detail::scatter<To>(op, packed, {detail::Described(to).get(), nullptr, nullptr, 0, nullptr});
}

} // namespace stridepack

#endif
