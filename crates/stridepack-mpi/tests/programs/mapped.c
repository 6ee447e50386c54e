/* Lists this rank's shared mappings of 333 MiB or more, with the permissions of the file behind each. */
#include "transcript.h"
#include <sys/stat.h>

int main(void) {
    char line[512], access[8], path[64];
    unsigned long first, end;
    struct stat file;
    start(MPI_THREAD_SINGLE);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (sscanf(line, "%lx-%lx %7s", &first, &end, access) != 3 || access[3] != 's' || end - first < 333ul << 20) continue;
        snprintf(path, sizeof path, "/proc/self/map_files/%lx-%lx", first, end), *strchr(line, '\n') = 0;
        // Only a privileged user may follow that link.
        if (stat(path, &file)) note("mode hidden %s", line);
        else note("mode %o %s", file.st_mode & 0777, line);
    }
    fclose(maps);
    return finish();
}
