/* Asks CPUID while a fault's signal is blocked or ignored, and says what has become of the signal. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const int FAULTS[] = {SIGILL, SIGSEGV, SIGTRAP};
static sigjmp_buf back;
static void (*generated)(void);

/* In the file CPUID gets a breakpoint. In generated code it can only fault. */
static void ask(void)
{
    __asm__ volatile("xor %%eax, %%eax; cpuid" ::: "rax", "rbx", "rcx", "rdx");
    generated();
}

static void handler(int number, siginfo_t *info, void *context)
{
    ask();
    siglongjmp(back, number);
}

static void report(const char *when)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    printf("%s:", when);
    for (int i = 0; i < 3; i++) {
        struct sigaction action;
        sigaction(FAULTS[i], NULL, &action);
        int kind = action.sa_sigaction == handler ? 'h' : action.sa_handler == SIG_IGN ? 'i' : 'd';
        printf(" %c/%d/%x", kind, sigismember(&blocked, FAULTS[i]), action.sa_flags);
    }
    puts("");
    fflush(stdout);
}

static void *ask_with_all_blocked(void *when)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    ask();
    if (when)
        report(when);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return NULL;
}

static void *ask_often(void *is_blocked)
{
    for (int i = 0; i < 50; i++)
        is_blocked ? (void)ask_with_all_blocked(NULL) : ask();
    if (!is_blocked)
        report("beside blocked threads");
    return NULL;
}

static void install(int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    for (int i = 0; i < 3; i++)
        sigaction(FAULTS[i], &action, NULL);
}

static void fault_in_each_way(void)
{
    if (!sigsetjmp(back, 1))
        __asm__ volatile("ud2");
    if (!sigsetjmp(back, 1))
        *(volatile int *)0 = 0;
    if (!sigsetjmp(back, 1))
        __asm__ volatile("int3");
}

int main(int count, char **words)
{
    void *page = mmap(NULL, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generated = memcpy(page, "\x53\x31\xc0\x0f\xa2\x5b\xc3", 7);
    if (count > 1) {
        ask();
        report("after exec");
        return 0;
    }
    ask_with_all_blocked("no handlers");
    install(SA_RESTART);
    ask();
    report("handlers");
    ask_with_all_blocked("all blocked");
    for (int i = 0; i < 3; i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, FAULTS[i]);
        sigprocmask(SIG_BLOCK, &one, NULL);
        ask();
        report("one blocked");
        sigprocmask(SIG_UNBLOCK, &one, NULL);
    }
    fault_in_each_way();
    report("after faults");

    if (!fork())
        _exit(ask_with_all_blocked("in a child") != NULL);
    wait(NULL);
    pthread_t threads[4];
    for (long i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, ask_often, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    fault_in_each_way();
    report("after threads");

    install(SA_RESETHAND);
    fault_in_each_way();
    ask_with_all_blocked("after handlers for one use");
    for (int i = 0; i < 3; i++)
        signal(FAULTS[i], SIG_IGN);
    ask();
    report("ignored");
    return execl(words[0], words[0], "again", NULL);
}
