/* Marks two epochs of ten steps. Run it under `gputape run`. */

#include <gputape/marks.h>
#include <unistd.h>

int main(void) {
  for (int epoch = 0; epoch < 2; ++epoch) {
    const uint64_t span = gputape_span_begin("epoch");
    for (int step = 0; step < 10; ++step) {
      gputape_wait_begin();
      usleep(2000); /* loads a batch */
      gputape_step_begin();
      usleep(10000); /* trains on it */
      gputape_count("samples", 32);
    }
    gputape_step_end();
    gputape_span_end(span);
  }
  return 0;
}
