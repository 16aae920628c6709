/* The least that a monitor can do: six driver calls a GPU, ten times a second, and nothing else. */

#include <stdio.h>
#include <time.h>

enum { kMostGpus = 64, kMostProcesses = 256, kProcessWords = 3, kTickNs = 100000000 };

/* What the calls write is never read, so any aligned room will do. */
int nvmlInit_v2(void);
int nvmlDeviceGetCount_v2(unsigned* count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu);
int nvmlDeviceGetUtilizationRates(void* gpu, void* out);
int nvmlDeviceGetMemoryInfo(void* gpu, void* out);
int nvmlDeviceGetPowerUsage(void* gpu, void* out);
int nvmlDeviceGetTemperature(void* gpu, int sensor, void* out);
int nvmlDeviceGetTotalEnergyConsumption(void* gpu, void* out);
int nvmlDeviceGetComputeRunningProcesses_v3(void* gpu, unsigned* count, void* out);

static int read_gpu(void* gpu) {
  static unsigned long long room[kMostProcesses * kProcessWords];
  unsigned processes = kMostProcesses;
  return nvmlDeviceGetUtilizationRates(gpu, room) || nvmlDeviceGetMemoryInfo(gpu, room) ||
         nvmlDeviceGetPowerUsage(gpu, room) || nvmlDeviceGetTemperature(gpu, 0, room) ||
         nvmlDeviceGetTotalEnergyConsumption(gpu, room) ||
         nvmlDeviceGetComputeRunningProcesses_v3(gpu, &processes, room);
}

int main(void) {
  void* gpus[kMostGpus] = {0};
  unsigned count = 0;
  int failed = nvmlInit_v2() || nvmlDeviceGetCount_v2(&count) || count > kMostGpus;
  for (unsigned i = 0; !failed && i < count; ++i)
    failed = nvmlDeviceGetHandleByIndex_v2(i, &gpus[i]);
  while (!failed) {
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (unsigned i = 0; !failed && i < count; ++i) failed = read_gpu(gpus[i]);
    next.tv_sec += (next.tv_nsec + kTickNs) / 1000000000;
    next.tv_nsec = (next.tv_nsec + kTickNs) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
  (void)fputs("floor: a driver call failed\n", stderr);
  return 1;
}
