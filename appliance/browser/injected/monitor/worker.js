// The entry point for a worker, in which the rest of the monitor does not run.

import { instrumentWebGl } from "./webgl.js";

instrumentWebGl();
