/* Looks for MPI by name, in each way that programs with optional MPI do, and prints all that it learns. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void look(const char *way, void *scope, const char *name) {
    Dl_info home;
    dlerror();
    void *function = dlsym(scope, name);
    printf("%s, %s: %s, %s", way, name, function ? "found" : "missing", dlerror() ? "an error" : "no error");
    if (function && dladdr(function, &home)) {
        void *library = dlopen(home.dli_fname, RTLD_NOW | RTLD_NOLOAD);
        printf(", in %s, which %s MPI_Comm_rank", home.dli_fname, dlsym(library, "MPI_Comm_rank") ? "has" : "lacks");
    }
    puts("");
}

int main(void) {
    const char *names[] = {"MPI_Init", "MPI_Send", "MPI_Send_c", "PMPI_Wait", "MPI_Comm_rank", "MPI_Nothing", "puts"};
    for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
        look("default", RTLD_DEFAULT, names[i]);
        look("next", RTLD_NEXT, names[i]);
        look("program", dlopen(NULL, RTLD_NOW), names[i]);
    }
    printf("the unwinder is %s\n", dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "not loaded");
    return 0;
}
