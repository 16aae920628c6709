/* gputape's marks, for C and for any language that can call C. The manual is
 * docs/reference/library.md. All of these are thread-safe, never wait, and do nothing if no
 * recorder is running. */

#ifndef GPUTAPE_MARKS_H
#define GPUTAPE_MARKS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Begins a wait for data, which a step's beginning ends. Each of the three ends this thread's open
 * step. */
void gputape_wait_begin(void);
void gputape_step_begin(void);
void gputape_step_end(void);

/* Begins a named stretch of time, and gives the number that ends it. Spans nest and repeat. The
 * first 255 bytes of the name are kept. */
uint64_t gputape_span_begin(const char* name);
void gputape_span_end(uint64_t span);

/* Adds to the job's total of something that it gets done, such as "tokens". The amount is from 0
 * up. A job can use 8 names, of which the first 246 bytes are kept. */
void gputape_count(const char* name, double amount);

/* For a launcher that does not put the rank in the environment. */
void gputape_set_rank(int rank);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
