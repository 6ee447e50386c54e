/* Stands in for a GPU runtime. Its "device memory" is ordinary memory, so that the host can still move it. */
#include <stddef.h>
#include <stdint.h>

static uintptr_t device_start, device_len;

void claim_for_device(void *start, size_t len) { device_start = (uintptr_t)start, device_len = len; }

int cuPointerGetAttribute(unsigned *memory_type, int attribute, unsigned long long pointer) {
    enum { SUCCESS = 0, INVALID_VALUE = 1, MEMORY_TYPE = 2, DEVICE = 2, UNKNOWN = 999 };
    if (attribute != MEMORY_TYPE) return UNKNOWN;
    if (pointer - device_start >= device_len) return INVALID_VALUE;
    *memory_type = DEVICE;
    return SUCCESS;
}
