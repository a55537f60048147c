#ifndef STRESS_CORE_ARRAY_H
#define STRESS_CORE_ARRAY_H

#include <sys/param.h> /* MIN, MAX, howmany and roundup */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
