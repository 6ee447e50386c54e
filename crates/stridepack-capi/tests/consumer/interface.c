/* Every part of the C interface, as a user calls it. Valid C99 and C++. */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <stridepack.h>

#define OK(call) assert((call) == SPK_OK)

/* Predefined handles are constants. */
static spk_type *const members[] = {SPK_INT32_T, SPK_DOUBLE};

static spk_type *parsed(const char *notation) {
    spk_type *type = NULL;
    OK(spk_type_parse(notation, &type));
    return type;
}

/* Checks what a constructor made, and frees it. */
static void made(spk_type *type, const char *notation) {
    char text[100];
    size_t len;
    OK(spk_type_notation(type, text, sizeof text, &len));
    assert(!strcmp(text, notation) && len == strlen(notation));
    spk_type_free(type);
}

static void errors(void) {
    spk_type *column = parsed("float64[3, 2][:, 1]"), *crowded = NULL;
    double matrix[6] = {0}, packed[3] = {1, 1, 1};
    int64_t size;
    size_t len = 99;
    const void *bytes = NULL;
    OK(spk_pack(column, 0, NULL, NULL, 0));
    assert(spk_pack(column, 1, matrix, packed, 23) == SPK_ERR_BUFFER && strstr(spk_last_error(), "24 bytes"));
    assert(spk_pack(column, (size_t)-1, matrix, packed, 24) == SPK_ERR_OVERFLOW);
    assert(spk_pack(NULL, 1, matrix, packed, 24) == SPK_ERR_ARGUMENT);
    assert(spk_unpack(column, 1, NULL, 24, matrix) == SPK_ERR_ARGUMENT);
    assert(spk_pack_range(column, 1, matrix, 20, packed, 5) == SPK_ERR_BUFFER);
    assert(spk_accumulate(7, column, 1, packed, 24, matrix) == SPK_ERR_ARGUMENT);
    assert(spk_accumulate(SPK_BAND, column, 1, packed, 24, matrix) == SPK_ERR_OP);
    assert(spk_type_size(column, NULL) == SPK_ERR_ARGUMENT);
    assert(spk_type_size((spk_type *)512, &size) == SPK_ERR_ARGUMENT);
    assert(spk_type_contiguous(2, NULL, &crowded) == SPK_ERR_ARGUMENT && strstr(spk_last_error(), "null is not a type; pass"));
    assert(spk_type_get_envelope(column, &len, &len, NULL) == SPK_ERR_ARGUMENT && strstr(spk_last_error(), "`combiner`"));
    assert(spk_type_description(column, &bytes, NULL) == SPK_ERR_ARGUMENT && strstr(spk_last_error(), "`len`"));
    assert(len == 99 && !bytes);
    assert(spk_type_parse(NULL, &crowded) == SPK_ERR_ARGUMENT);
    assert(spk_type_vector(-1, 1, 1, SPK_INT, &crowded) == SPK_ERR_ARGUMENT);
    assert(spk_type_indexed_block(2, 1, NULL, SPK_INT, &crowded) == SPK_ERR_ARGUMENT);
    assert(spk_type_indexed_block((size_t)-1, 1, &size, SPK_INT, &crowded) == SPK_ERR_LIMIT);
    assert(spk_type_parse("flaot64", &crowded) == SPK_ERR_NOTATION && !crowded);
    assert(strstr(spk_last_error(), "did you mean `float64`"));
    crowded = parsed("hvector(3, 1, 0, float64)");
    assert(spk_unpack(crowded, 1, packed, sizeof packed, matrix) == SPK_ERR_OVERLAP && matrix[0] == 0);
    for (int code = SPK_OK; code <= SPK_ERR_CUDA; code++)
        assert(strcmp(spk_error_string(code), spk_error_string(-1)) != 0);
    spk_type_free(column), spk_type_free(crowded), spk_type_free(NULL), spk_type_free(SPK_INT);
}

static void constructors(void) {
    const int64_t a[] = {1, 2}, b[] = {0, 8}, sizes[] = {4, 12}, dargs[] = {SPK_DISTRIBUTE_DFLT_DARG, 3};
    const int kinds[] = {SPK_DISTRIBUTE_NONE, SPK_DISTRIBUTE_CYCLIC};
    spk_type *t;
    spk_builder *builder;
    OK(spk_type_contiguous(3, SPK_CHAR, &t)), made(t, "contiguous(3, char)");
    OK(spk_type_vector(3, 2, -4, SPK_INT, &t)), made(t, "vector(3, 2, -4, int)");
    OK(spk_type_hvector(3, 2, 9, SPK_2INT, &t)), made(t, "hvector(3, 2, 9, two_int)");
    OK(spk_type_indexed(2, a, b, SPK_FLOAT, &t)), made(t, "indexed([1, 2], [0, 8], float32)");
    OK(spk_type_hindexed(2, a, b, SPK_BYTE, &t)), made(t, "hindexed([1, 2], [0, 8], byte)");
    OK(spk_type_indexed_block(2, 5, b, SPK_REAL, &t)), made(t, "indexed_block(5, [0, 8], real)");
    OK(spk_type_hindexed_block(0, 5, NULL, SPK_BFLOAT16, &t)), made(t, "hindexed_block(5, [], bfloat16)");
    OK(spk_type_struct(2, a, b, members, &t)), made(t, "struct([1, 2], [0, 8], [int32, float64])");
    OK(spk_type_subarray(2, sizes, a, b, SPK_ORDER_FORTRAN, SPK_INT, &t));
    made(t, "subarray([4, 12], [1, 2], [0, 8], fortran, int)");
    assert(spk_type_subarray(2, sizes, a, b, 2, SPK_INT, &t) == SPK_ERR_ARGUMENT);
    OK(spk_type_darray(2, 1, 2, sizes, kinds, dargs, a, SPK_ORDER_C, SPK_INT, &t));
    made(t, "darray(2, 1, [4, 12], [none, cyclic], [-1, 3], [1, 2], c, int)");
    OK(spk_type_resized(SPK_INT, -4, 12, &t)), made(t, "resized(-4, 12, int)");
    OK(spk_type_consolidate(SPK_INT, 7, &t)), made(t, "contiguous(7, int)");
    OK(spk_builder_create(&builder));
    OK(spk_builder_append(builder, SPK_INT, 2, 0, 4)), OK(spk_builder_append(builder, SPK_CHAR, 3, 8, 2));
    OK(spk_builder_build(builder, &t)), made(t, "struct([2, 1], [0, 8], [int, hvector(3, 1, 2, char)])");
    spk_builder_free(builder);
}

static void questions(void) {
    spk_type *t = parsed("vector(3, 2, -4, dup(int32))"), *inner, *other;
    int64_t first, second, integers[3];
    uint64_t element, ours, theirs;
    size_t integer_count, type_count, len;
    int flag;
    char text[300];
    OK(spk_type_size(t, &first)), OK(spk_type_elements(t, &second)), assert(first == 24 && second == 6);
    OK(spk_type_extent(t, &first, &second)), assert(first == -32 && second == 40);
    OK(spk_type_true_extent(t, NULL, &second)), assert(second == 40);
    OK(spk_type_is_contiguous(t, 1, &flag)), assert(!flag);
    OK(spk_type_is_monotonic(SPK_2INT, &flag)), assert(flag);
    OK(spk_type_overlaps(t, 2, &flag)), assert(!flag);
    OK(spk_type_elements_in(t, 28, &first)), OK(spk_type_elements_in(t, 29, &second));
    assert(first == 7 && second == SPK_UNDEFINED);
    OK(spk_type_items_in(t, 28, &first)), OK(spk_type_bytes_in(t, 7, &second));
    assert(first == SPK_UNDEFINED && second == 28);
    OK(spk_type_underlying(t, &other)), assert(other == SPK_INT32_T);
    OK(spk_type_match_size(SPK_CLASS_COMPLEX, 16, &other)), assert(other == SPK_C_DOUBLE_COMPLEX);
    OK(spk_type_class(SPK_REAL8, &flag)), assert(flag == SPK_CLASS_FLOAT);
    OK(spk_type_language(SPK_REAL8, &flag)), assert(flag == SPK_LANGUAGE_FORTRAN);
    assert(spk_type_class(t, &flag) == SPK_ERR_ARGUMENT);

    OK(spk_compare_signatures(t, 1, SPK_INTEGER, 7, &flag, NULL, NULL, NULL)), assert(flag == SPK_SIGNATURES_SHORTER);
    OK(spk_compare_signatures(t, 1, SPK_FLOAT_INT, 3, &flag, &element, NULL, &other));
    assert(flag == SPK_SIGNATURES_DIFFER && element == 0 && other == SPK_FLOAT);
    OK(spk_type_signature_hash(t, 1, &ours)), OK(spk_type_signature_hash(SPK_2INT, 3, &theirs)), assert(ours == theirs);
    OK(spk_type_layout_fingerprint(t, &ours)), OK(spk_type_layout_fingerprint(SPK_INT, &theirs)), assert(ours != theirs);

    OK(spk_type_get_name(SPK_DOUBLE, text, sizeof text, NULL)), assert(!strcmp(text, "MPI_DOUBLE"));
    OK(spk_type_set_name(t, "rows")), OK(spk_type_get_name(t, NULL, 0, &len)), assert(len == 4);
    assert(spk_type_get_name(t, text, 4, NULL) == SPK_ERR_BUFFER);
    OK(spk_type_dump(t, text, sizeof text, NULL)), assert(strstr(text, "rows") && strstr(text, "loop 3 stride -16"));

    OK(spk_type_get_envelope(t, &integer_count, &type_count, &flag));
    assert(flag == SPK_COMBINER_VECTOR && integer_count == 3 && type_count == 1);
    assert(spk_type_get_contents(t, 2, 1, integers, &inner) == SPK_ERR_BUFFER);
    OK(spk_type_get_contents(t, 3, 1, integers, &inner)), assert(integers[0] == 3 && integers[2] == -4);

    const void *bytes;
    spk_architecture sender;
    OK(spk_type_description(t, &bytes, &len));
    assert(spk_type_from_description(bytes, len - 1, NULL, &other) == SPK_ERR_DESCRIPTION);
    OK(spk_type_from_description(bytes, len, &sender, &other)), assert(sender == spk_native_architecture());
    made(other, "vector(3, 2, -4, int32)");
    spk_type_free(t);
    made(inner, "dup(int32)");
}

static void moves(void) {
    spk_type *column = parsed("float64[3, 2][:, 0]");
    double matrix[6] = {0, 1, 2, 3, 4, 5}, packed[3], other[6] = {0};
    size_t size, filled;
    uint64_t segments;
    struct iovec iov[2];
    spk_cursor *reader, *writer;
    OK(spk_type_commit(column)), OK(spk_pack_size(column, 2, &size)), assert(size == 48);
    OK(spk_pack(column, 1, matrix + 1, packed, sizeof packed)), assert(packed[0] == 1 && packed[2] == 5);
    OK(spk_unpack_range(column, 1, 3, (char *)packed + 3, 21, other)), OK(spk_unpack_range(column, 1, 0, packed, 3, other));
    assert(other[0] == 1 && other[1] == 0 && other[4] == 5);
    OK(spk_accumulate(SPK_SUM, column, 1, packed, sizeof packed, other)), assert(other[4] == 10);
    OK(spk_accumulate_range(SPK_PROD, column, 1, 8, packed + 1, 8, other)), assert(other[2] == 18);
    assert(spk_accumulate_range(SPK_SUM, column, 1, 4, packed, 8, other) == SPK_ERR_ARGUMENT);

    OK(spk_copy(column, 1, other, column, 1, other + 1)), assert(other[3] == 18);
    assert(spk_copy(column, 1, other, SPK_DOUBLE, 3, other + 3) == SPK_ERR_OVERLAP);
    assert(spk_copy(column, 1, other, SPK_DOUBLE, 2, packed) == SPK_ERR_TRUNCATE);
    assert(spk_copy(column, 1, other, SPK_INT64_T, 3, packed) == SPK_ERR_SIGNATURE);
    OK(spk_accumulate_copy(SPK_MIN, SPK_DOUBLE, 2, packed, column, 1, other, &size));
    assert(size == 16 && other[2] == 3 && other[4] == 10);

    OK(spk_iov_count(column, 1, &segments)), OK(spk_iov(column, 1, matrix, 5, iov, 2, &filled, &size));
    assert(segments == 3 && filled == 2 && size == 11 && iov[0].iov_len == 3 && iov[1].iov_base == matrix + 2);

    OK(spk_cursor_for_packing(column, 1, matrix, &reader)), OK(spk_cursor_for_unpacking(column, 1, other + 1, &writer));
    spk_type_free(column);
    do {
        OK(spk_cursor_pack(reader, packed, 7, &size)), OK(spk_cursor_unpack(writer, packed, size, NULL));
    } while (size > 0);
    OK(spk_cursor_flush(writer));
    assert(other[1] == 0 && other[3] == 2 && other[5] == 4);
    OK(spk_cursor_seek(reader, 20)), OK(spk_cursor_position(reader, NULL, &size)), assert(size == 4);
    assert(spk_cursor_seek(reader, 25) == SPK_ERR_BUFFER && spk_cursor_pack(writer, packed, 1, NULL) == SPK_ERR_ARGUMENT);
    assert(strstr(spk_last_error(), "spk_cursor_for_packing"));
    spk_cursor_free(reader), spk_cursor_free(writer);
}

static void conversions(void) {
    long values[2] = {-2, 0x100000000}, back;
    long double real[2], real_back = 0;
    unsigned char packed[16];
    size_t size;
    spk_converter *peer;
    OK(spk_external32_size(SPK_LONG, 2, &size)), assert(size == 8);
    assert(spk_pack_external32(SPK_LONG, 2, values, packed, 8) == SPK_ERR_CONVERSION);
    OK(spk_pack_external32(SPK_LONG, 1, values, packed, 4)), assert(!memcmp(packed, "\xff\xff\xff\xfe", 4));
    OK(spk_unpack_external32(SPK_LONG, 1, packed, 4, &back)), assert(back == -2);
    memset(real, 0, sizeof real);
    real[0] = -1.5L;
    OK(spk_pack_external32(SPK_LONG_DOUBLE, 1, real, packed, 16)), assert(!memcmp(packed, "\xbf\xff\x80\0\0", 5));
    OK(spk_unpack_external32(SPK_LONG_DOUBLE, 1, packed, 16, &real_back)), assert(real_back == -1.5L);
    OK(spk_accumulate(SPK_PROD, SPK_LONG_DOUBLE, 1, real, sizeof real, &real_back)), assert(real_back == 2.25L);

    /* i386: little-endian, with 4 bytes in long, addresses and wchar_t. */
    OK(spk_converter_create(SPK_LONG, 0x04040400 | (spk_architecture)SPK_LONG_DOUBLE_IS_X87_IN_12 << 32, &peer));
    OK(spk_converter_size(peer, 3, &size)), assert(size == 12);
    OK(spk_converter_pack(peer, 1, values, packed, 4)), assert(!memcmp(packed, "\xfe\xff\xff\xff", 4));
    OK(spk_converter_unpack(peer, 1, "\x05\0\0\0", 4, &back)), assert(back == 5);
    spk_converter_free(peer);
    assert(spk_converter_create(SPK_LONG, 0x04040300, &peer) == SPK_ERR_ARGUMENT);
}

static int copy_next(const spk_type *original, void *state, void *value, void **copy, int *keep) {
    (void)original, (void)state;
    *copy = (char *)value + 1, *keep = 1;
    return *(char *)value == '!';
}

static int log_deletion(const spk_type *type, void *state, void *value) {
    OK(spk_type_retain(type)), spk_type_free((spk_type *)type);
    strncat((char *)state, (char *)value, 1);
    return 0;
}

static void handles_and_attributes(void) {
    char values[] = "abc!", deleted[8] = "";
    spk_type *t = parsed("contiguous(2, int)"), *copy, *failed = NULL;
    spk_key *key;
    void *value;
    int found;
    int32_t handle, again;
    OK(spk_type_c2f(SPK_DOUBLE, &handle)), assert(handle == 532 && spk_type_f2c(532) == SPK_DOUBLE);
    OK(spk_type_c2f(t, &handle)), OK(spk_type_c2f(t, &again)), assert(handle == again && spk_type_f2c(handle) == t);
    assert(!spk_type_f2c(-1) && !spk_type_f2c(0) && !spk_type_f2c(512) && !spk_type_f2c(INT32_MAX));

    OK(spk_key_create(copy_next, log_deletion, deleted, &key));
    OK(spk_type_get_attribute(t, key, &value, &found)), assert(!found);
    OK(spk_type_set_attribute(t, key, values + 3));
    assert(spk_type_dup(t, &failed) == SPK_ERR_CALLBACK && !failed);
    OK(spk_type_set_attribute(t, key, values)), OK(spk_type_dup(t, &copy));
    OK(spk_type_get_attribute(copy, key, &value, &found)), assert(found && value == values + 1);
    OK(spk_type_delete_attribute(copy, key)), spk_key_free(key);
    OK(spk_type_retain(t)), spk_type_free(t), assert(!strcmp(deleted, "!b"));
    spk_type_free(t), spk_type_free(copy);
    assert(!strcmp(deleted, "!ba") && !spk_type_f2c(handle));
}

/* The items stay inside `grid`, so this is safe with or without STRIDEPACK_CHECK. */
static void declared_bounds(void) {
    spk_type *column = parsed("int32[4, 4][:, 0]");
    int32_t grid[16] = {0}, packed[4];
    OK(spk_declare_buffer(grid, 13 * sizeof *grid)), OK(spk_pack(column, 1, grid, packed, sizeof packed));
    assert(spk_pack(column, 1, grid + 1, packed, sizeof packed) == (getenv("STRIDEPACK_CHECK") ? SPK_ERR_BUFFER : SPK_OK));
    spk_forget_buffer(grid), OK(spk_pack(column, 1, grid + 1, packed, sizeof packed));
    spk_type_free(column);
}

int main(void) {
    errors(), constructors(), questions(), moves(), conversions(), handles_and_attributes(), declared_bounds();
    return 0;
}
