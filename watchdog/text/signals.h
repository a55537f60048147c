/* Signals by name. */
#ifndef HANGGUARD_TEXT_SIGNALS_H
#define HANGGUARD_TEXT_SIGNALS_H

typedef struct signal_text {
    char text[24];
} signal_text;

/* Such as "SIGSEGV" or "SIGRTMIN+2". */
signal_text signal_name(int signal);

/* Reads "INT", "sigint", "RTMIN+2" or "2". Returns the number, 0 for "0" and "EXIT", or -1. */
int signal_parse(const char *text);

#endif
