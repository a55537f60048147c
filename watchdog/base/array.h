#ifndef HANGGUARD_BASE_ARRAY_H
#define HANGGUARD_BASE_ARRAY_H

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#endif
