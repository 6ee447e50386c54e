/* Reads corpus/calls.txt from standard input, for the C and C++ programs that run its rows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stridepack.h>

enum { MOST_VALUES = 16 };

typedef struct {
    char name[3];
    union { double f8[MOST_VALUES]; float f4[MOST_VALUES]; int i4[MOST_VALUES]; unsigned char u1[MOST_VALUES]; } values;
} array;

typedef struct {
    char text[256], call[8], notation[64], order, wanted[16];
    int count, rows, columns, length, values_at;
    array a, b;
} row;

static int is(const row *r, const char *call) { return !strcmp(r->call, call); }

static void number(array *a, int length) {
    for (int i = 0; i < length; i++) {
        if (!strcmp(a->name, "f8")) a->values.f8[i] = i + 1;
        else if (!strcmp(a->name, "f4")) a->values.f4[i] = (float)(i + 1);
        else if (!strcmp(a->name, "i4")) a->values.i4[i] = i + 1;
        else a->values.u1[i] = (unsigned char)(i + 1);
    }
}

static int read_row(row *r) {
    do {
        memset(r, 0, sizeof *r);
        if (!fgets(r->text, sizeof r->text, stdin)) return 0;
    } while (r->text[0] == '#');
    if (sscanf(r->text, "%7s \"%63[^\"]\" %d %2s %d %d %c %2s %d %15s%n", r->call, r->notation, &r->count, r->a.name, &r->rows,
               &r->columns, &r->order, r->b.name, &r->length, r->wanted, &r->values_at) != 10) abort();
    if (is(r, "unpack")) number(&r->b, r->length);
    else number(&r->a, r->rows * r->columns);
    return 1;
}

static void check_row(row *r, int code) {
    const char *outcome = code == SPK_OK ? "ok" : code == SPK_ERR_SIGNATURE ? "elements" : code == SPK_ERR_BUFFER ? "buffer"
                          : strstr(spk_last_error(), "no count") ? "count" : strstr(spk_last_error(), "flat buffer") ? "shape" : "";
    const array *target = is(r, "pack") || is(r, "copy") || is(r, "cast") ? &r->b : &r->a;
    char *values = r->text + r->values_at;
    int holds = !strcmp(outcome, r->wanted);
    for (int i = 0; i < MOST_VALUES; i++) {
        const double found = !strcmp(target->name, "f8") ? target->values.f8[i] : !strcmp(target->name, "f4") ? target->values.f4[i]
                             : !strcmp(target->name, "i4") ? target->values.i4[i] : target->values.u1[i];
        holds &= found == strtod(values, &values);
    }
    if (!holds) fprintf(stderr, "%sgave \"%s\": %s\n", r->text, outcome, spk_last_error()), exit(1);
}
