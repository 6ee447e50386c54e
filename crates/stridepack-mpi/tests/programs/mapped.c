/* Shares a collective. Then it lists our shared mappings with the permissions of the file behind each, the room that is
 * left in /dev/shm, and the largest block that can still be mapped, in MiB. */
#include "transcript.h"
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

int main(void) {
    static char data[1 << 24];
    char line[512], path[64];
    unsigned long first, end, mib = 4096;
    struct stat file;
    struct statvfs room;
    start(MPI_THREAD_SINGLE);
    MPI_Datatype type = strided(1000);
    MPI_Bcast(data, 100, type, 0, WORLD), MPI_Bcast(data, 1000, type, 0, WORLD), MPI_Type_free(&type);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (sscanf(line, "%lx-%lx", &first, &end) != 2 || !strstr(line, "memfd:stridepack")) continue;
        snprintf(path, sizeof path, "/proc/self/map_files/%lx-%lx", first, end), *strchr(line, '\n') = 0;
        // Only a privileged user may follow that link.
        if (stat(path, &file)) note("mode hidden %s", line);
        else note("mode %o %s", file.st_mode & 0777, line);
    }
    fclose(maps);
    void *block;
    while (mib && (block = mmap(NULL, mib << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED) mib -= 8;
    munmap(block, mib << 20), REQUIRE(!statvfs("/dev/shm", &room));
    note("shm %lu address space %lu", room.f_bavail * room.f_frsize >> 20, mib);
    return finish();
}
