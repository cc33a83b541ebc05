/* without FEATURE... -- PROGRAM ARGUMENT...
 * Runs a program as on a machine that lacks `namespaces` (as Docker's filter has it) or `landlock`. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Fails the call with the error. With flags, only if its first argument has one of them. */
static void refuse(unsigned call, unsigned flags, unsigned error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, flags ? 0 : 2, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) {
        perror("without");
        exit(126);
    }
}

int main(int count, char **words) {
    (void)count;
    while (strcmp(*++words, "--")) {
        if (!strcmp(*words, "landlock")) {
            refuse(SYS_landlock_create_ruleset, 0, ENOSYS);
        } else {
            refuse(SYS_unshare, 0, EPERM);
            refuse(SYS_clone, CLONE_NEWUSER, EPERM);
            refuse(SYS_clone3, 0, ENOSYS);
        }
    }
    execv(words[1], words + 1);
    perror(words[1]);
    return 127;
}
