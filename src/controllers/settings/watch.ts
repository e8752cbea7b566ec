import { CONFIG_MAPS } from '../../cluster/core-types.ts';
import type { Session } from '../../cluster/session.ts';
import { messageOf } from '../../values/errors.ts';
import { Observable, watchOne } from '../framework/observable.ts';
import { parseSettings, type ClusterSettings } from './settings.ts';

/** Follows the ConfigMap. One that cannot be used leaves the settings as they were. */
export async function watchSettings(
  session: Session,
  namespace: string,
  name: string,
): Promise<Observable<ClusterSettings>> {
  const settings = new Observable(parseSettings({}, namespace));
  const configMap = await watchOne(session, { ...CONFIG_MAPS, namespace, name });
  const load = (): void => {
    try {
      settings.set(parseSettings((configMap.value?.data ?? {}) as Record<string, string>, namespace));
      session.log.info({ configMap: name, found: configMap.value !== undefined }, 'loaded the settings');
    } catch (error) {
      session.log.warn({ configMap: name, error: messageOf(error) }, 'kept the last good settings');
    }
  };
  configMap.onChange(load);
  load();
  return settings;
}
