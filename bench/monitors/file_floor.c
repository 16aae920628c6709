/* The least that a monitor of files can do. It reads those before "--" ten times a second and the
   others once a second, and does nothing with them. With "--keep-open" first, it opens each once.
 */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kMostFiles = 1000, kTickNs = 100000000 };

static int read_file(const char* path, int* kept) {
  static char page[4096];
  const int file = kept && *kept ? *kept : open(path, O_RDONLY | O_CLOEXEC);
  const ssize_t size = file < 0 ? -1 : pread(file, page, sizeof page, 0);
  if (kept)
    *kept = file;
  else
    close(file);
  if (size <= 0) perror(path);
  return size <= 0;
}

int main(int argc, char** argv) {
  static int kept[kMostFiles];
  const int keeps_open = argc > 1 && strcmp(argv[1], "--keep-open") == 0;
  for (unsigned tick = 0; argc <= kMostFiles; ++tick) {
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (int i = 1 + keeps_open; i < argc; ++i) {
      const int is_divider = strcmp(argv[i], "--") == 0;
      if (is_divider && tick % 10 != 0) break;
      if (!is_divider && read_file(argv[i], keeps_open ? &kept[i] : NULL)) return 1;
    }
    next.tv_sec += (next.tv_nsec + kTickNs) / 1000000000;
    next.tv_nsec = (next.tv_nsec + kTickNs) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
  return 1;
}
