/* Forks while another thread is in the process's first mark, and fails if the child cannot mark. */

#include <gputape/marks.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_marking;
static pthread_t marker;

/* The first mark looks for a recorder in the environment, and is held up there. */
char* getenv(const char* name) {
  (void)name;
  if (!atomic_exchange(&is_marking, 1)) usleep(200000);
  return NULL;
}

static void* mark(void* unused) {
  gputape_step_begin();
  return unused;
}

static void before_fork(void) {
  pthread_create(&marker, NULL, mark, NULL);
  while (!atomic_load(&is_marking)) usleep(100);
}

int main(void) {
  pthread_atfork(before_fork, NULL, NULL);
  if (fork() == 0) {
    alarm(20);
    mark(NULL);
    _exit(0);
  }
  int status = 1;
  wait(&status);
  pthread_join(marker, NULL);
  return status != 0;
}
