/* Forks while another thread is inside `dlsym`. Each child looks up symbols and loads a library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void *program;

static void *look_up_forever(void *unused) {
    for (;;) dlsym(program, "puts");
    return unused;
}

int main(void) {
    pthread_t thread;
    program = dlopen(NULL, RTLD_NOW);
    if (pthread_create(&thread, NULL, look_up_forever, NULL)) return 2;
    for (int i = 0; i < 200; i++) {
        int status;
        if (fork() == 0) {
            alarm(20);
            _exit(!dlsym(program, "puts") || dlsym(program, "MPI_Init") || !dlopen("libm.so.6", RTLD_NOW));
        }
        if (wait(&status) < 0 || status != 0) return printf("child %d ended with status %d\n", i, status), 1;
    }
    puts("every child finished");
    return 0;
}
