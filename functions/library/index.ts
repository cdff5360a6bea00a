// The package's entry point. Whatever is exported here is a promise to its users: see docs/library.md.
export type { KubeClient } from '../../shared/kube/client.ts';
export { isDeleting, type Kind, type KubeObject, type Manifest, nameOf } from '../../shared/kube/object.ts';
export { objectsIn } from '../../shared/kube/scope.ts';
export { blocked, refusalIn } from '../../shared/runtime/blocked.ts';
export { type Condition, conditionsIn, isTrue, withConditions } from '../../shared/runtime/conditions.ts';
export type { Context, Controller, Finding } from '../../shared/runtime/controller.ts';
export { type Declaration, defineController } from '../../shared/runtime/declaration.ts';
export { Failure, parseInput } from '../../shared/runtime/failure.ts';
export { addFinalizer, hasFinalizer, removeFinalizer } from '../../shared/runtime/finalizers.ts';
export type { Key } from '../../shared/runtime/message.ts';
export { DONE, type Outcome } from '../../shared/runtime/outcome.ts';
export { runCommand } from './command.ts';
export { lambdaHandler, sweepHandler } from './lambda.ts';
