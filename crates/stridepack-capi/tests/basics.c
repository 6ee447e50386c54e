#include <assert.h>
#include <string.h>
#include <stridepack.h>

int main(void) {
    spk_type *column = NULL, *crowded = NULL;
    double matrix[6] = {0, 1, 2, 3, 4, 5}, packed[3] = {0}, other[6] = {0};

    assert(spk_type_parse("float64[3, 2][:, 1]", &column) == SPK_OK);
    assert(spk_pack(column, 1, matrix, packed, sizeof packed) == SPK_OK);
    assert(packed[0] == 1 && packed[1] == 3 && packed[2] == 5);
    assert(spk_unpack(column, 1, packed, sizeof packed, other) == SPK_OK);
    assert(other[2] == 0 && other[3] == 3);
    assert(spk_pack(column, 0, NULL, NULL, 0) == SPK_OK);

    assert(spk_pack(column, 1, matrix, packed, 23) == SPK_ERR_BUFFER);
    assert(strstr(spk_last_error(), "24 bytes"));
    assert(spk_pack(column, (size_t)-1, matrix, packed, 24) == SPK_ERR_OVERFLOW);
    assert(spk_pack(NULL, 1, matrix, packed, 24) == SPK_ERR_ARGUMENT);
    assert(spk_unpack(column, 1, NULL, 24, other) == SPK_ERR_ARGUMENT);
    assert(spk_type_parse(NULL, &crowded) == SPK_ERR_ARGUMENT);
    assert(spk_type_parse("flaot64", &crowded) == SPK_ERR_NOTATION && !crowded);
    assert(strstr(spk_last_error(), "did you mean `float64`"));
    assert(spk_type_parse("hvector(3, 1, 0, float64)", &crowded) == SPK_OK);
    assert(spk_unpack(crowded, 1, packed, sizeof packed, other) == SPK_ERR_OVERLAP && other[0] == 0);
    for (int code = SPK_OK; code <= SPK_ERR_INTERNAL; code++)
        assert(strcmp(spk_error_string(code), spk_error_string(-1)) != 0);

    spk_type_free(column);
    spk_type_free(crowded);
    spk_type_free(NULL);
    return 0;
}
