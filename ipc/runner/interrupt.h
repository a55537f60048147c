/* INT, TERM and HUP, as events for a poll loop. A signal that the caller ignores stays ignored, as under nohup. */
#ifndef STRESS_RUNNER_INTERRUPT_H
#define STRESS_RUNNER_INTERRUPT_H

int interrupt_catch(void);

/* Readable from a signal until interrupt_acknowledge. */
int interrupt_fd(void);
void interrupt_acknowledge(void);

/* The first signal that came, or 0. */
int interrupt_signal(void);

/* After a terminal's Ctrl-C, dies of it, so that a shell's loop stops too. */
void interrupt_pass_on(void);

#endif
