/* Stands in for a GPU runtime. Its "device memory" is ordinary memory, so that the host can still move it. With IDLE it
 * has no GPU, and gives that error code. */
#include <stddef.h>
#include <stdint.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, UNKNOWN = 999, MEMORY_TYPE = 2, HOST = 1, DEVICE = 2 };

#ifdef IDLE
int cuPointerGetAttribute(unsigned *memory_type, int attribute, unsigned long long pointer) { return IDLE; }
int hipGetDeviceCount(int *count) { return IDLE; }
int zeInit(unsigned flags) { return IDLE; }
#else
static uintptr_t claimed_start, claimed_len;
static unsigned claimed_type;
static int is_from_cu_mem_create;

/* `type` is what the driver is to call it: HOST or DEVICE. */
void claim(void *start, size_t len, unsigned type, int is_created) {
    claimed_start = (uintptr_t)start, claimed_len = len, claimed_type = type, is_from_cu_mem_create = is_created;
}

int cuPointerGetAttribute(unsigned *memory_type, int attribute, unsigned long long pointer) {
    if (attribute != MEMORY_TYPE) return UNKNOWN;
    if (pointer - claimed_start >= claimed_len) return INVALID_VALUE;
    *memory_type = claimed_type;
    return SUCCESS;
}

int cuMemRetainAllocationHandle(unsigned long long *allocation, uintptr_t pointer) {
    return is_from_cu_mem_create && pointer - claimed_start < claimed_len ? SUCCESS : INVALID_VALUE;
}

int cuMemRelease(unsigned long long allocation) { return SUCCESS; }
int hipGetDeviceCount(int *count) { return *count = 1, SUCCESS; }
#endif
