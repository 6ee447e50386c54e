// Runs the table of right and wrong calls through the C++ header.
#include <stridepack.hpp>

#include "calls.h"

namespace sp = stridepack;

template <class Work> static void with_values(array &a, Work work) {
    const std::string name = a.name;
    name == "f8" ? work(a.values.f8) : name == "f4" ? work(a.values.f4) : name == "i4" ? work(a.values.i4) : work(a.values.u1);
}

template <class A, class B> static void call(const row &r, A *first, B *second) {
    const sp::View<A, 2> a{first, {r.rows, r.columns}, {r.order == 'c' ? r.columns : 1, r.order == 'c' ? 1 : r.rows}};
    const sp::View<A, 1> flat{first, {r.columns}, {1}}, head{first, {r.columns - 1}, {1}}, tail{first + 1, {r.columns - 1}, {1}};
    const sp::View<B, 1> b{second, {r.length}, {1}};
    const auto count = r.count < 0 ? sp::Datatype::Count() : r.count;
    if (is(&r, "pack")) sp::Datatype(r.notation).pack(a, b, count);
    else if (is(&r, "unpack")) sp::Datatype(r.notation).unpack(b, a, count);
    else if (is(&r, "copy")) sp::copy(flat, b);
    else if (is(&r, "cast")) sp::cast(flat, b);
    else sp::accumulate(is(&r, "add") ? sp::Op::sum : sp::Op::replace, head, tail);
}

int main() {
    int rows_run = 0;
    for (row r; read_row(&r); rows_run++) {
        try {
            with_values(r.a, [&](auto *a) { with_values(r.b, [&](auto *b) { call(r, a, b); }); });
            check_row(&r, SPK_OK);
        } catch (const sp::Error &error) {
            check_row(&r, error.code());
        }
    }
    return rows_run < 30;
}
