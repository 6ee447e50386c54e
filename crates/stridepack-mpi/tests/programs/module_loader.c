/* Has no MPI of its own. For each pair of arguments it loads a module, as `local`, `lazy`, `deep` or `global` says, and
 * prints what its `work` gives. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i += 2) {
        int flags = strcmp(argv[i], "lazy") ? RTLD_NOW : RTLD_LAZY;
        flags |= !strcmp(argv[i], "deep") ? RTLD_DEEPBIND : !strcmp(argv[i], "global") ? RTLD_GLOBAL : RTLD_LOCAL;
        void *module = dlopen(argv[i + 1], flags);
        if (!module) return fprintf(stderr, "%s\n", dlerror()), 1;
        printf("%s gave %d\n", argv[i], ((int (*)(void))dlsym(module, "work"))());
    }
    return 0;
}
