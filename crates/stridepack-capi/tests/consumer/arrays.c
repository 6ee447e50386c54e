/* Casts, and indices that are given with the call. */
#undef NDEBUG
#include <assert.h>
#include <stridepack.h>
#include <string.h>

#define OK(call) assert((call) == SPK_OK)

static void casts(void) {
    double grid[6] = {0, 1.5, 0, -2.5, 0, 300};
    float halo[3];
    unsigned char big[6] = {0};
    spk_type *column;
    OK(spk_type_parse("float64[3, 2][:, 1]", &column));
    OK(spk_cast(column, 1, grid, SPK_FLOAT, 3, halo)), assert(halo[0] == 1.5f && halo[2] == 300);
    OK(spk_cast_in_orders(SPK_NATIVE_ENDIAN, SPK_BIG_ENDIAN, column, 1, grid, SPK_INT16_T, 3, big));
    assert(!memcmp(big, "\0\1\xff\xfe\1\x2c", 6));
    OK(spk_cast_in_orders(SPK_BIG_ENDIAN, SPK_NATIVE_ENDIAN, SPK_INT16_T, 3, big, column, 1, grid));
    assert(grid[1] == 1 && grid[2] == 0 && grid[3] == -2);

    assert(spk_copy(column, 1, grid, SPK_FLOAT, 3, halo) == SPK_ERR_SIGNATURE);
    assert(spk_cast(column, 1, grid, SPK_CHAR, 3, halo) == SPK_ERR_SIGNATURE);
    assert(spk_cast(column, 1, grid, SPK_FLOAT, 2, halo) == SPK_ERR_TRUNCATE);
    assert(spk_cast_in_orders(3, 0, column, 1, grid, SPK_FLOAT, 3, halo) == SPK_ERR_ARGUMENT && halo[0] == 1.5f);
    spk_type_free(column);
}

static void indices(void) {
    double table[4] = {10, 11, 12, 13}, packed[3];
    int narrow[3] = {3, 0, 3};
    uint64_t wide[3] = {1, 1, 4};
    OK(spk_pack_at(SPK_DOUBLE, 4, table, SPK_INT, 3, narrow, packed, sizeof packed));
    assert(packed[0] == 13 && packed[1] == 10 && packed[2] == 13);
    OK(spk_accumulate_at(SPK_SUM, SPK_DOUBLE, 4, packed, sizeof packed, SPK_INT, 3, narrow, table));
    OK(spk_unpack_at(SPK_DOUBLE, 4, packed, sizeof packed, SPK_UINT64_T, 2, wide, table));
    assert(table[0] == 20 && table[1] == 10 && table[3] == 39);

    short shorter[2] = {3, 1};
    OK(spk_pack_at(SPK_DOUBLE, 4, table, SPK_SHORT, 2, shorter, packed, sizeof packed));
    assert(packed[0] == 39 && packed[1] == 10);

    packed[1] = -1;
    assert(spk_unpack_at(SPK_DOUBLE, 4, packed, sizeof packed, SPK_UINT64_T, 3, wide, table) == SPK_ERR_INDEX);
    assert(strstr(spk_last_error(), "index 4, at position 2") && table[1] == 10);
    assert(spk_pack_at(SPK_DOUBLE, 4, table, SPK_FLOAT, 3, narrow, packed, sizeof packed) == SPK_ERR_ARGUMENT);
    assert(spk_pack_at(SPK_DOUBLE, 4, table, SPK_INT, 3, NULL, packed, sizeof packed) == SPK_ERR_ARGUMENT);
    assert(spk_pack_at(SPK_DOUBLE, 4, table, SPK_INT, 3, narrow, packed, 16) == SPK_ERR_BUFFER);
}

int main(void) {
    casts(), indices();
    return 0;
}
