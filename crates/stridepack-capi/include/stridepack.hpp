// stridepack for C++17, over the C library. SPDX-License-Identifier: MIT OR Apache-2.0
//
// A call that fails throws stridepack::Error, and has written nothing. A *buffer* is any contiguous range, such as a
// std::vector, a std::span or an array. A *view* is anything like a std::mdspan or a Kokkos::View, or a buffer.
#ifndef STRIDEPACK_HPP
#define STRIDEPACK_HPP

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "stridepack.h"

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

template <class V> using DataHandle = decltype(std::declval<V &>().data_handle());
template <class V> using Extent = decltype(std::declval<V &>().extent(0));
template <class V> using RankCall = decltype(std::declval<V &>().rank());
template <class V> using RankIsZero = std::enable_if_t<V::rank() == 0>;
template <class V> using IsStrided = decltype(std::declval<V &>().is_strided());
template <class V> using Accessor = typename V::accessor_type;
template <class V> using HostSpace = typename V::traits::host_mirror_space::memory_space;
template <class T> using Description = decltype(Describe<T>::datatype());
template <class T> using TupleSize = std::enable_if_t<std::is_same_v<T, std::array<typename T::value_type, std::tuple_size<T>::value>>>;

template <class V> constexpr bool is_view = has<Extent, std::remove_reference_t<V>>;

template <class V> auto *first_of(V &view) {
    if constexpr (has<DataHandle, V>) {
        return view.data_handle();
    } else {
        return std::data(view);
    }
}

/// With its `const`, if it has one.
template <class V> using ElementOf = std::remove_pointer_t<decltype(first_of(std::declval<V &>()))>;
template <class V> using ValueOf = std::remove_cv_t<ElementOf<V>>;

/// These may hold the packed bytes of any type.
template <class T>
constexpr bool is_byte = std::is_same_v<T, char> || std::is_same_v<T, unsigned char> || std::is_same_v<T, std::byte>;

template <class Buffer> std::size_t bytes_in(Buffer &buffer) {
    static_assert(!is_view<Buffer>, "a view may have gaps; pass a contiguous range here, or use stridepack::copy");
    return std::size(buffer) * sizeof(ValueOf<Buffer>);
}

template <class Buffer> void *writable(Buffer &buffer) {
    static_assert(!std::is_const_v<ElementOf<Buffer>>, "the target is const");
    return first_of(buffer);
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
    else if constexpr (std::is_same_v<T, std::complex<float>>) return SPK_CXX_FLOAT_COMPLEX;
    else if constexpr (std::is_same_v<T, std::complex<double>>) return SPK_CXX_DOUBLE_COMPLEX;
    else if constexpr (std::is_same_v<T, std::complex<long double>>) return SPK_CXX_LONG_DOUBLE_COMPLEX;
    else return nullptr;
}

template <class T> const spk_type *element_handle();

/// A view as the C library takes it.
class Described {
public:
    template <class V> explicit Described(V &view) {
        if constexpr (has<HostSpace, V>) {
            static_assert(std::is_same_v<HostSpace<V>, typename V::memory_space>, "the view is not in the host's memory");
        }
        if constexpr (has<Accessor, V> && has<DataHandle, V>) {
            static_assert(std::is_reference_v<typename V::reference>, "the view's accessor changes its values");
        }
        std::size_t rank = 1;
        if constexpr (has<RankIsZero, V>) {
            rank = 0;
        } else if constexpr (is_view<V>) {
            rank = rank_of(view);
            for (std::size_t axis = 0; axis < rank; axis++) {
                lengths_[axis] = static_cast<std::int64_t>(view.extent(axis));
                strides_[axis] = static_cast<std::int64_t>(view.stride(axis)) * std::int64_t{sizeof(ValueOf<V>)};
            }
        } else {
            lengths_[0] = static_cast<std::int64_t>(std::size(view));
            strides_[0] = sizeof(ValueOf<V>);
        }
        view_ = {first_of(view), element_handle<ValueOf<V>>(), rank, lengths_, strides_};
    }

    Described(const Described &) = delete;
    Described &operator=(const Described &) = delete;
    const spk_view *get() const { return &view_; }

private:
    static constexpr std::size_t max_rank = 64;

    template <class V> static std::size_t rank_of(V &view) {
        if constexpr (has<IsStrided, V>) {
            if (!view.is_strided()) throw Error(SPK_ERR_ARGUMENT, "the view's layout has no strides; use a strided one");
        }
        std::size_t rank;
        if constexpr (has<RankCall, V>) {
            rank = static_cast<std::size_t>(view.rank());
        } else {
            rank = static_cast<std::size_t>(V::rank);
        }
        if (rank > max_rank) throw Error(SPK_ERR_LIMIT, "the view has more than 64 axes, which is the limit");
        return rank;
    }

    std::int64_t lengths_[max_rank], strides_[max_rank];
    spk_view view_;
};

} // namespace detail

/// A layout, like an MPI datatype. It is immutable, and copies share it and its compiled code.
class Datatype {
public:
    using List = std::vector<std::int64_t>;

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

    // Moving copies too, so that a type is never left empty.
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

    /// Whether the two were described alike.
    friend bool operator==(const Datatype &a, const Datatype &b) { return a.notation() == b.notation(); }
    friend bool operator!=(const Datatype &a, const Datatype &b) { return !(a == b); }

    /// Gathers `count` items from the buffer `memory` into the start of `packed`, and returns the bytes written. The
    /// type's displacements count from element `origin` of the buffer.
    template <class Memory, class Packed>
    std::size_t pack(const Memory &memory, Packed &&packed, std::size_t count = 1, std::size_t origin = 0) const {
        check_buffers(memory, packed, count, origin);
        detail::check(spk_pack(handle(), count, std::data(memory) + origin, detail::writable(packed), detail::bytes_in(packed)));
        return count * static_cast<std::size_t>(size_);
    }

    /// The reverse. The other bytes of `memory` are left unchanged.
    template <class Packed, class Memory>
    std::size_t unpack(const Packed &packed, Memory &&memory, std::size_t count = 1, std::size_t origin = 0) const {
        check_buffers(memory, packed, count, origin);
        detail::check(spk_unpack(handle(), count, std::data(packed), detail::bytes_in(packed), at(memory, origin)));
        return count * static_cast<std::size_t>(size_);
    }

    /// As `unpack`, but combines each element with the one in `memory`.
    template <class Packed, class Memory>
    void accumulate(Op op, const Packed &packed, Memory &&memory, std::size_t count = 1, std::size_t origin = 0) const {
        check_buffers(memory, packed, count, origin);
        const std::size_t len = detail::bytes_in(packed);
        detail::check(spk_accumulate(static_cast<int>(op), handle(), count, std::data(packed), len, at(memory, origin)));
    }

    /// Packs the items of `memory` that a buffer of 32- or 64-bit indices names. They may be new at each call.
    template <class Memory, class Indices, class Packed>
    void pack_at(const Memory &memory, const Indices &indices, Packed &&packed) const {
        const std::size_t count = items_in(memory);
        check_buffers(memory, packed, count, 0);
        detail::check(spk_pack_at(handle(), count, std::data(memory), detail::element_handle<detail::ValueOf<const Indices>>(),
                                  std::size(indices), std::data(indices), detail::writable(packed), detail::bytes_in(packed)));
    }

    /// The reverse. The items of a repeated index are combined in order.
    template <class Packed, class Indices, class Memory>
    void unpack_at(const Packed &packed, const Indices &indices, Memory &&memory, Op op = Op::replace) const {
        const std::size_t count = items_in(memory);
        check_buffers(memory, packed, count, 0);
        detail::check(spk_accumulate_at(static_cast<int>(op), handle(), count, std::data(packed), detail::bytes_in(packed),
                                        detail::element_handle<detail::ValueOf<const Indices>>(), std::size(indices),
                                        std::data(indices), detail::writable(memory)));
    }

    /// Throws unless a buffer of `T` may hold this type's data: `T` is the type's one kind of number, or is no number.
    template <class T> void check_holds(const char *name) const {
        const spk_type *held = detail::is_byte<T> ? nullptr : detail::predefined<T>();
        if (held && held != underlying_) check_unlike(held, name);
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
        detail::check(spk_type_true_extent(handle(), &true_lb_, &true_extent_));
        detail::check(spk_type_underlying(handle(), &underlying_));
    }

    template <class First, class... Others> static std::size_t same_size(const First &first, const Others &...others) {
        if ((... || (others.size() != first.size()))) throw Error(SPK_ERR_ARGUMENT, "the lists must have one length");
        return first.size();
    }

    template <class Memory> static void *at(Memory &memory, std::size_t origin) {
        return static_cast<detail::ValueOf<Memory> *>(detail::writable(memory)) + origin;
    }

    template <class Memory> std::size_t items_in(const Memory &memory) const {
        if (extent_ <= 0) throw Error(SPK_ERR_ARGUMENT, "a call with indices needs a type with a positive extent");
        const std::int64_t spare = static_cast<std::int64_t>(detail::bytes_in(memory)) - (true_lb_ + true_extent_);
        return spare < 0 ? 0 : static_cast<std::size_t>(spare / extent_) + 1;
    }

    void check_unlike(const spk_type *held, const char *name) const {
        int held_class = 0, moved_class = 0;
        std::int64_t held_size = 0, moved_size = 0, elements = 0;
        if (underlying_ == SPK_BYTE || underlying_ == SPK_PACKED || size_ == 0) return;
        detail::check(spk_type_class(held, &held_class));
        detail::check(spk_type_size(held, &held_size));
        if (underlying_) {
            detail::check(spk_type_class(underlying_, &moved_class));
            detail::check(spk_type_size(underlying_, &moved_size));
            if (held_class == moved_class && held_size == moved_size) return;
        } else {
            // Several names may stand for one kind of number.
            std::uint64_t ours = 0, theirs = 1;
            detail::check(spk_type_elements(handle(), &elements));
            detail::check(spk_type_signature_hash(handle(), 1, &ours));
            detail::check(spk_type_signature_hash(held, static_cast<std::size_t>(elements), &theirs));
            if (ours == theirs) return;
        }
        const std::string moved = underlying_ ? from_handle(underlying_).notation() : "several kinds of element";
        throw Error(SPK_ERR_SIGNATURE, std::string(name) + " holds " + from_handle(const_cast<spk_type *>(held)).notation() +
                                           ", but " + moved + " is moved; use a buffer of that, or of std::byte");
    }

    /// The C library is not told how long `memory` is, so its bounds are checked here.
    template <class Memory, class Packed>
    void check_buffers(const Memory &memory, const Packed &packed, std::size_t count, std::size_t origin) const {
        using Value = detail::ValueOf<const Memory>;
        check_holds<Value>("the memory");
        check_holds<detail::ValueOf<const Packed>>("the packed buffer");
        const std::size_t len = detail::bytes_in(memory), room = detail::bytes_in(packed);
        if (origin > std::size(memory) || !fits(count, origin * sizeof(Value), len)) {
            throw Error(SPK_ERR_BUFFER, std::to_string(count) + " item(s) from element " + std::to_string(origin) +
                                            " reach outside the memory's " + std::to_string(len) +
                                            " bytes; pass more memory, or move the origin");
        }
        const auto start = reinterpret_cast<std::uintptr_t>(std::data(memory));
        const auto stream = reinterpret_cast<std::uintptr_t>(std::data(packed));
        if (start < stream + room && stream < start + len) {
            throw Error(SPK_ERR_OVERLAP, "the packed buffer lies in the memory; use a separate one");
        }
    }

    bool fits(std::size_t count, std::size_t origin, std::size_t len) const {
        if (count == 0 || size_ == 0) return true;
        const auto before = static_cast<std::int64_t>(origin), after = static_cast<std::int64_t>(len - origin);
        if (true_lb_ < -before || true_lb_ + true_extent_ > after) return false;
        // The later items lie on one side of the first.
        const std::int64_t spare = extent_ < 0 ? true_lb_ + before : after - (true_lb_ + true_extent_);
        return count == 1 || extent_ == 0 || count - 1 <= static_cast<std::size_t>(std::abs(spare / extent_));
    }

    std::shared_ptr<spk_type> handle_;
    std::int64_t size_ = 0, extent_ = 0, true_lb_ = 0, true_extent_ = 0;
    /// The one predefined type that it is made of, or null.
    spk_type *underlying_ = nullptr;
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
            static_assert(std::is_trivially_copyable_v<T>, "this type cannot be moved as bytes; specialise stridepack::Describe");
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

/// Combines each element of a view with the element of another that has the same indices. The two have one shape and one
/// type of element, and any layouts. If they share memory, the result is as if `from` had been read first.
template <class From, class To> void accumulate(Op op, const From &from, To &&to) {
    using Read = detail::ValueOf<const From>;
    using Written = detail::ValueOf<To>;
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    // The library tells numbers apart, but sees two structs of one size as the same bytes.
    if (!std::is_same_v<Read, Written> && !detail::predefined<Read>() && !detail::predefined<Written>()) {
        throw Error(SPK_ERR_SIGNATURE, "the source and the target hold different types; use one type for both");
    }
    detail::check(spk_view_copy(static_cast<int>(op), detail::Described(from).get(), detail::Described(to).get()));
}

/// Copies a view into another of the same shape, and so changes its layout.
template <class From, class To> void copy(const From &from, To &&to) { stridepack::accumulate(Op::replace, from, to); }

/// As `copy`, but converts each number to the target's type.
template <class From, class To> void cast(const From &from, To &&to) {
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    detail::check(spk_view_cast(detail::Described(from).get(), detail::Described(to).get()));
}

/// Gathers a view into the start of a buffer, with its last index fastest. The buffer holds the view's numbers, or bytes.
template <class From, class Packed> void pack(const From &from, Packed &&packed) {
    datatype_of<detail::ValueOf<const From>>().template check_holds<detail::ValueOf<Packed>>("the packed buffer");
    detail::check(spk_view_pack(detail::Described(from).get(), detail::writable(packed), detail::bytes_in(packed)));
}

/// The reverse.
template <class Packed, class To> void unpack(const Packed &packed, To &&to, Op op = Op::replace) {
    static_assert(!std::is_const_v<detail::ElementOf<To>>, "the target is const");
    datatype_of<detail::ValueOf<To>>().template check_holds<detail::ValueOf<const Packed>>("the packed buffer");
    const std::size_t len = detail::bytes_in(packed);
    detail::check(spk_view_unpack(static_cast<int>(op), std::data(packed), len, detail::Described(to).get()));
}

} // namespace stridepack

#endif
