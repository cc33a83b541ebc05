/* Preloaded into every process of errand's: says that the kernel has Landlock's first version. A
 * ruleset that is made for that version behaves as it does on Linux 5.13 to 5.18. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

static long (*real)(long, ...);

long syscall(long call, long a, long b, long c, long d, long e, long f) {
    if (call == SYS_landlock_create_ruleset && (unsigned)c == LANDLOCK_CREATE_RULESET_VERSION) return 1;
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    return real(call, a, b, c, d, e, f);
}
