// A conversion takes far longer than a verdict, so it has a worker of its own.
import { convert } from './conversion.ts';
import { serve } from './serve.ts';

serve(convert);
