#include "arena/outcome.h"
