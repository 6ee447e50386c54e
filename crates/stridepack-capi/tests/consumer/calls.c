/* Runs the table of right and wrong calls through the C library. */
#include "calls.h"

static spk_type *element_of(const array *a) {
    return !strcmp(a->name, "f8") ? SPK_DOUBLE : !strcmp(a->name, "f4") ? SPK_FLOAT : !strcmp(a->name, "i4") ? SPK_INT : SPK_UINT8_T;
}

int main(void) {
    int rows_run = 0;
    for (row r; read_row(&r); rows_run++) {
        const int64_t size = r.a.name[1] - '0', packed_size = r.b.name[1] - '0', length = r.length, fewer = r.columns - 1;
        const int64_t lengths[] = {r.rows, r.columns}, by_rows[] = {size * r.columns, size}, by_columns[] = {size, size * r.rows};
        const int is_flat = r.rows == 1;
        const spk_view a = {&r.a.values, element_of(&r.a), 2 - is_flat, lengths + is_flat, (r.order == 'c' ? by_rows : by_columns) + is_flat};
        const spk_view b = {&r.b.values, element_of(&r.b), 1, &length, &packed_size};
        const spk_view head = {a.data, a.element, 1, &fewer, &size}, tail = {r.a.values.u1 + size, a.element, 1, &fewer, &size};
        const size_t count = r.count;
        spk_type *type;
        if (spk_type_parse(r.notation, &type)) abort();
        const spk_items items = {&a, type, r.count < 0 ? NULL : &count, 0, NULL};
        check_row(&r, is(&r, "pack") ? spk_gather(&items, &b) : is(&r, "unpack") ? spk_scatter(SPK_REPLACE, &b, &items)
                      : is(&r, "copy") ? spk_view_copy(SPK_REPLACE, &a, &b) : is(&r, "cast") ? spk_view_cast(&a, &b)
                      : spk_view_copy(is(&r, "add") ? SPK_SUM : SPK_REPLACE, &head, &tail));
        spk_type_free(type);
    }
    return rows_run < 30;
}
