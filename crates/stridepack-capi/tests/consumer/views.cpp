// The C++ header against plain loops. With MDSPAN, KOKKOS or EIGEN defined, it also takes their views.
#undef NDEBUG
#include <cassert>
#include <cstdio>
#include <numeric>
#include <stridepack.hpp>
#if __cplusplus >= 202002L
#include <span>
#endif
#ifdef MDSPAN
#include <experimental/mdspan>
#endif
#ifdef KOKKOS
#include <Kokkos_Core.hpp>
#include <Kokkos_DynRankView.hpp>
#endif
#ifdef EIGEN
#include <Eigen/Core>
#endif

namespace sp = stridepack;
using sp::Datatype;

template <class Call> static void refused(int code, const char *cause, Call call) {
    try {
        call();
    } catch (const sp::Error &error) {
        if (error.code() == code && std::string(error.what()).find(cause) != std::string::npos) return;
        std::fprintf(stderr, "%d: %s\n", error.code(), error.what());
    }
    std::fprintf(stderr, "wanted the error: %s\n", cause);
    std::abort();
}

template <class T> static std::vector<T> numbered(std::size_t count) {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), T{0});
    return values;
}

struct Named {
    std::string name;
    short kind;
};

enum class Phase : unsigned char { solid, liquid };

struct Particle : Named {
    double position[3];
    std::array<float, 2> spin;
    Phase phase;
};

struct Pixel {
    unsigned char red, green, blue;
};

template <> struct stridepack::Describe<Particle> {
    static Datatype datatype() { return record(&Particle::position, &Particle::kind, &Particle::spin, &Particle::phase); }
};

static void datatypes() {
    const std::vector<double> matrix = numbered<double>(12);
    std::array<double, 4> packed{};
    Datatype column;
    {
        Datatype made = Datatype::vector(4, 1, 3, sp::datatype_of<double>());
        column = made;
        const Datatype moved = std::move(made);
        assert(moved == Datatype("vector(4, 1, 3, float64)") && moved != Datatype());
    }
    assert(column.size() == 32 && column.extent() == 80 && column.packed_size(2) == 64);
    assert(column.pack(matrix, packed, 1, 2) == 32 && (packed == std::array<double, 4>{2, 5, 8, 11}));
    double other[12] = {};
    column.unpack(packed, other);
    column.accumulate(sp::Op::sum, packed, other);
    assert(other[9] == 22 && other[1] == 0);
    std::vector<std::byte> bytes(32);
    Datatype::vector(4, 1, -3, Datatype("real8")).pack(matrix, bytes, 1, 9);
    Datatype("float64").unpack(bytes, packed, 4);
    assert(packed[0] == 9 && packed[3] == 0);
#if __cplusplus >= 202002L
    column.pack(std::span(matrix).subspan(1), std::span(packed));
    assert(packed[3] == 10);
#endif

    const Datatype &number = sp::datatype_of<int>();
    assert(Datatype::indexed({2, 1}, {3, 0}, number).notation() == "indexed([2, 1], [3, 0], int)");
    assert(Datatype::hindexed({1}, {8}, Datatype::hvector(2, 1, 12, number)).size() == 8);
    assert(Datatype::subarray({4, 5}, {2, 3}, {1, 1}, sp::Order::fortran, number) == Datatype("int(4, 5)(2:3, 2:4)"));

    const Datatype &row = sp::datatype_of<double[2]>();
    row.pack_at(matrix, std::vector<int>{5, 0}, packed);
    row.unpack_at(packed, std::array<std::size_t, 2>{4, 4}, other, sp::Op::sum);
    assert(packed[0] == 10 && packed[3] == 1 && other[8] == 10 && other[9] == 34);

    const auto before = packed;
    std::vector<float> singles(8);
    refused(SPK_ERR_BUFFER, "touch bytes", [&] { column.pack(matrix, packed, 1, 3); });
    refused(SPK_ERR_OVERFLOW, "overflows", [&] { column.pack(matrix, bytes, SIZE_MAX); });
    refused(SPK_ERR_BUFFER, "touch bytes", [&] { Datatype("resized(0, -8, float64)").pack(matrix, packed, 3, 1); });
    refused(SPK_ERR_BUFFER, "holds 32", [&] { row.pack(matrix, packed, 3); });
    refused(SPK_ERR_SIGNATURE, "holds float32 where the type has float64", [&] { column.pack(matrix, singles); });
    refused(SPK_ERR_OVERLAP, "separate", [&] { column.pack(other, other); });
    refused(SPK_ERR_INDEX, "index 6", [&] { row.pack_at(matrix, std::vector<long>{0, 6}, packed); });
    refused(SPK_ERR_NOTATION, "flaot", [] { Datatype("flaot64"); });
    refused(SPK_ERR_ARGUMENT, "one length", [&] { Datatype::indexed({1}, {0, 2}, number); });
    assert(packed == before);
}

static void structs() {
    std::vector<Particle> from(4), to(4);
    for (std::size_t i = 0; i < 4; i++) {
        from[i].name = "from", from[i].kind = static_cast<short>(i), from[i].phase = Phase::liquid;
        from[i].position[2] = 0.5 * static_cast<double>(i), to[i].name = "a name that is too long to be stored inline";
    }
    assert(sp::datatype_of<Particle>().size() == 35 && sp::datatype_of<Particle>().extent() == sizeof(Particle));
    sp::copy(sp::View<const Particle, 1>{&from[3], {4}, {-1}}, to);
    assert(to[0].kind == 3 && to[0].position[2] == 1.5 && to[3].phase == Phase::liquid && to[0].name[0] == 'a');
    short kinds[4];
    sp::record<Particle>(&Particle::kind).pack(to, kinds, 4);
    assert(kinds[0] == 3 && kinds[3] == 0);

    const Pixel pixels[4] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {0, 0, 0}};
    Pixel turned[4] = {};
    sp::copy(sp::View<const Pixel, 2>{pixels, {2, 2}, {1, 2}}, sp::View<Pixel, 2>{turned, {2, 2}, {2, 1}});
    assert(turned[1].blue == 9 && turned[2].red == 4);
    std::array<std::array<char, 3>, 4> triples{};
    refused(SPK_ERR_SIGNATURE, "different types", [&] { sp::copy(pixels, triples); });

    // A type must agree with the members of a struct that is described.
    int ids[4];
    refused(SPK_ERR_SIGNATURE, "holds int16", [&] { Datatype::hindexed({1}, {sizeof(std::string)}, Datatype("int")).pack(to, ids); });
}

static void views() {
    std::vector<int> grid = numbered<int>(60), out(60), packed(12);
    const sp::View<int, 3> rows{grid.data(), {3, 4, 5}, {20, 5, 1}}, columns{out.data(), {3, 4, 5}, {1, 3, 12}};
    sp::copy(rows, columns);
    sp::accumulate(sp::Op::sum, rows, columns);
    for (int i = 0; i < 60; i++) assert(out[static_cast<std::size_t>(i / 20 + i / 5 % 4 * 3 + i % 5 * 12)] == 2 * i);

    const sp::View<int, 2> face{&grid[1], {3, 4}, {20, 5}}, ghosts{&grid[4], {3, 4}, {20, 5}};
    sp::pack(face, packed);
    sp::unpack(packed, ghosts);
    sp::unpack(packed, ghosts, sp::Op::product);
    assert(packed[11] == 56 && grid[59] == 56 * 56 && grid[58] == 58 && Datatype::of(face).size() == 48);
    std::vector<float> singles(12);
    sp::cast(face, sp::View<float, 2>{singles.data(), {3, 4}, {1, 3}});
    assert(singles[1] == 21);
    sp::copy(sp::View<int, 1>{&grid[0], {3}, {1}}, sp::View<int, 1>{&grid[1], {3}, {1}});
    assert(grid[1] == 0 && grid[2] == 1 && grid[3] == 2);

    const auto before = grid;
    packed.pop_back();
    refused(SPK_ERR_BUFFER, "holds 44", [&] { sp::unpack(packed, ghosts); });
    refused(SPK_ERR_SIGNATURE, "holds float32", [&] { sp::unpack(singles, ghosts); });
    refused(SPK_ERR_SIGNATURE, "or a cast", [&] { sp::copy(sp::View<float, 2>{singles.data(), {3, 4}, {4, 1}}, ghosts); });
    refused(SPK_ERR_ARGUMENT, "[4, 3] but the target [3, 4]", [&] { sp::copy(sp::View<int, 2>{out.data(), {4, 3}, {3, 1}}, face); });
    refused(SPK_ERR_OVERLAP, "overlap", [&] { sp::copy(packed, sp::View<int, 1>{grid.data(), {11}, {0}}); });
    assert(grid == before);
}

// It has `data()` and `size()`, but its elements lie backwards.
struct Backwards {
    double *first;
    double *data() const { return first + 2; }
    std::size_t size() const { return 3; }
    auto begin() const { return std::make_reverse_iterator(first + 3); }
    auto end() const { return std::make_reverse_iterator(first); }
};

static void scaling() {
    using Complex = std::complex<float>;
    const std::vector<Complex> from{{1, 2}, {3, 4}, {5, 6}, {7, 8}};
    std::vector<Complex> to(4, 2);
    sp::scale(sp::View<const Complex, 2>{from.data(), {2, 2}, {1, 2}}, sp::View<Complex, 2>{to.data(), {2, 2}, {2, 1}}, {0, 1}, 0.5, true);
    assert((to == std::vector<Complex>{{3, 1}, {7, 5}, {5, 3}, {9, 7}}));
    auto whole = numbered<int>(4);
    refused(SPK_ERR_ARGUMENT, "can be scaled", [&] { sp::scale(whole, whole, 2); });
}

static void ranges() {
    double values[2][3] = {{1, 2, 3}, {4, 5, 6}}, packed[3] = {};
    refused(SPK_ERR_ARGUMENT, "not contiguous", [&] { sp::copy(Backwards{values[0]}, packed); });
    refused(SPK_ERR_ARGUMENT, "not contiguous", [&] { sp::pack(packed, sp::View<double, 1>{values[0], {3}, {2}}); });
    refused(SPK_ERR_ARGUMENT, "shape [2, 3]", [&] { Datatype("float64[3, 2][:, 0]").pack(values, packed); });
    Datatype("float64[2, 3][:, 2]").pack(values, packed);
    assert(packed[0] == 3 && packed[1] == 6 && packed[2] == 0);
}

#ifdef EIGEN
static void eigen_expressions() {
    Eigen::MatrixXd matrix(3, 4);
    std::iota(matrix.data(), matrix.data() + 12, 0.0);
    std::vector<double> four(4);
    sp::copy(matrix.row(1), four);
    assert((four == std::vector<double>{1, 4, 7, 10}));
    sp::pack(matrix.block(0, 1, 2, 2), four);
    assert((four == std::vector<double>{3, 6, 4, 7}));
    Eigen::MatrixXf turned(4, 3);
    sp::cast(matrix.transpose(), turned);
    sp::copy(four, matrix.row(2));
    assert(turned(3, 1) == 10 && matrix(2, 3) == 7 && matrix(0, 1) == 3);
#ifdef REFUSED
    sp::copy(matrix + matrix, matrix);
#endif
}
#endif

#ifdef MDSPAN
namespace md = std::experimental;

struct EverySecond : md::default_accessor<double> {
#ifdef REFUSED
    using offset_policy = EverySecond;
#endif
    double &access(double *first, std::size_t offset) const { return first[2 * offset]; }
};

static void mdspans() {
    using Shape = md::dextents<std::size_t, 3>;
    std::vector<double> values = numbered<double>(60), out(60), packed(8);
    const md::mdspan<const double, md::extents<int, 3, 4, 5>> right(values.data());
    const md::mdspan<double, Shape, md::layout_left> left(out.data(), 3, 4, 5);
    sp::copy(right, left);
    for (int i = 0; i < 60; i++) assert(out[static_cast<std::size_t>(left.mapping()(i / 20, i / 5 % 4, i % 5))] == i);
    sp::pack(md::submdspan(left, std::pair{1, 3}, md::full_extent, 2), packed);
    assert(packed[0] == 22 && packed[7] == 57);
    sp::copy(md::mdspan<double, md::extents<int>>(&values[7]), md::mdspan<double, md::extents<int>>(&out[0]));
    assert(out[0] == 7);
    const md::mdspan<double, md::extents<int, 8>, md::layout_right, EverySecond> spaced(values.data());
    refused(SPK_ERR_ARGUMENT, "addresses of its own", [&] { sp::copy(spaced, packed); });
}
#endif

#ifdef KOKKOS
static void kokkos_views() {
    const Kokkos::ScopeGuard kokkos;
    const Kokkos::View<double ***, Kokkos::LayoutRight, Kokkos::HostSpace> right("right", 3, 4, 5);
    const Kokkos::View<double ***, Kokkos::LayoutLeft, Kokkos::HostSpace> left("left", 3, 4, 5);
    std::iota(right.data(), right.data() + 60, 0.0);
    sp::copy(right, left);
    for (int i = 0; i < 60; i++) assert(left(i / 20, i / 5 % 4, i % 5) == i);
    sp::copy(Kokkos::subview(right, Kokkos::ALL, 1, Kokkos::ALL), Kokkos::subview(left, Kokkos::ALL, 3, Kokkos::ALL));
    assert(left(2, 3, 4) == right(2, 1, 4) && left(2, 2, 4) == right(2, 2, 4));
    const Kokkos::DynRankView<Kokkos::complex<double>, Kokkos::LayoutLeft, Kokkos::HostSpace> waves("waves", 3, 2);
    const Kokkos::View<Kokkos::complex<float> **, Kokkos::LayoutRight, Kokkos::HostSpace> single("single", 3, 2);
    waves(1, 1) = Kokkos::complex<double>(1, 2);
    sp::accumulate(sp::Op::sum, waves, waves);
    sp::cast(waves, single);
    assert(single(1, 1) == Kokkos::complex<float>(2, 4));
}
#endif

int main() {
    datatypes(), structs(), views(), scaling(), ranges();
#ifdef EIGEN
    eigen_expressions();
#endif
#ifdef MDSPAN
    mdspans();
#endif
#ifdef KOKKOS
    kokkos_views();
#endif
}
